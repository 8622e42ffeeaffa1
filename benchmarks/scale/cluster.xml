<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 512 hosts, each with a full-duplex link to one switch that never congests. -->
<platform version="4.1">
  <cluster id="cluster" prefix="host-" suffix="" radical="0-511" speed="1Gf" bw="100Gbps" lat="1us"
           sharing_policy="SPLITDUPLEX"/>
</platform>
