// The other libraries' headers that most tests include. Weft's own are left out: each change to one would have to wait
// for this, and g++ forgets the diagnostic pragmas of a precompiled header.
#pragma once

#include <gmock/gmock.h>

#include <Eigen/Core>
#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <memory_resource>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numbers>
#include <shared_mutex>
#include <span>
#include <thread>
