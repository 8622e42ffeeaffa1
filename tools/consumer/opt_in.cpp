// The headers for the CPU that weft.hpp leaves out.
#include <weft/dlpack.hpp>
#include <weft/eigen.hpp>
#include <weft/fully_sharded.hpp>
#include <weft/io.hpp>
#include <weft/models.hpp>
#include <weft/mpi.hpp>
#include <weft/npz.hpp>
#include <weft/parameter_server.hpp>
#include <weft/records.hpp>
#include <weft/sharding.hpp>
#include <weft/train.hpp>
#include <weft/vision.hpp>
