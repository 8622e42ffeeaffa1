# Unpacks a package of Debian's into a folder, without root.

# It leaves `folder` without the package's files if apt is missing, or cannot get it.
function(weft_fetch_debian name folder)
  file(MAKE_DIRECTORY ${folder})
  set(quietly WORKING_DIRECTORY ${folder} OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND apt-get download ${name} ${quietly} RESULT_VARIABLE failed)
  if(failed)
    # The system's package lists may be missing or stale. Private ones need no root.
    file(MAKE_DIRECTORY ${folder}/lists/partial ${folder}/cache)
    set(apt apt-get -o Dir::State::Lists=${folder}/lists -o Dir::Cache=${folder}/cache)
    execute_process(COMMAND ${apt} update ${quietly})
    execute_process(COMMAND ${apt} download ${name} ${quietly})
  endif()
  file(GLOB package ${folder}/*.deb)
  if(package)
    execute_process(COMMAND dpkg-deb --extract ${package} ${folder})
  endif()
endfunction()
