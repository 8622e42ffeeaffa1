// The `Mpi` transport, for `Strategy<Cpu, Mpi>` and `Strategy<Cpu, Nested<Threads, Mpi>>`. Link `weft::mpi`.
#pragma once

#include "weft/comm/mpi/mailbox.hpp"
#include "weft/comm/mpi/transport.hpp"
#include "weft/comm/nested/transport.hpp"
#include "weft/weft.hpp"
