// The stream-ordered allocator. Unlike the real one it never gives the same address twice.
#include "pool.hpp"

#include <cstring>
#include <set>

#include "arena.hpp"
#include "stream.hpp"

struct CUmemPoolHandle_st {
  int device = 0;
  std::set<int> granted{};
};

namespace weft::simulator::detail {
namespace {

auto& pools() { return global<Handles<CUmemPoolHandle_st, cudaErrorInvalidValue>>(); }

/// The pool of each allocation that has not been given to cudaFreeAsync.
struct Pooled : std::map<const void*, const CUmemPoolHandle_st*> {};

/// A full device may wait for the frees that its streams have yet to reach.
bool has_room(int device, std::size_t bytes) {
  const auto fits = [&] { return bytes_in_use(device) + bytes <= machine().config.memory_bytes; };
  if (!fits()) advance(pending_work(device));
  return fits();
}

}  // namespace

bool is_granted(const void* pointer, int device) {
  const Allocation* const allocation = find_allocation(pointer);
  if (allocation == nullptr) return true;
  const auto found = global<Pooled>().find(allocation->begin);
  return found == global<Pooled>().end() || found->second->granted.contains(device);
}

}  // namespace weft::simulator::detail

using namespace weft::simulator::detail;

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return cuda_call(__func__, [&] {
    const auto [type, device] = properties->location;
    require(properties->allocType == cudaMemAllocationTypePinned && type == cudaMemLocationTypeDevice,
            cudaErrorInvalidValue, "a pool must hold pinned memory of a device");
    *pool = pools().add({device, {device}});
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return cuda_call(__func__, [&] {
    require(pools().at(pool) && attribute == cudaMemPoolAttrReleaseThreshold && value != nullptr, cudaErrorInvalidValue,
            "unknown attribute");
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* accesses, size_t count) {
  return cuda_call(__func__, [&] {
    for (const auto& [location, flags] : std::vector(accesses, accesses + count)) {
      require(location.type == cudaMemLocationTypeDevice && flags == cudaMemAccessFlagsProtReadWrite,
              cudaErrorInvalidValue, "the simulator only grants devices the right to read and write");
      pools().at(pool)->granted.insert(location.id);
    }
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*kept_bytes*/) {
  return cuda_call(__func__, [&] { check_health(pools().at(pool)->device); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return cuda_call(__func__, [&] {
    Stream& target = resolve(stream);
    require(!target.capture, cudaErrorStreamCaptureUnsupported, "the simulator has no allocations in graphs");
    require(pools().at(pool)->device == host_thread.device && target.device == host_thread.device,
            cudaErrorInvalidValue, "the simulator allocates only on the current device");
    prepare(target);
    if (!has_room(target.device, bytes)) decline(cudaErrorMemoryAllocation);
    ++machine().counters.allocations;
    *pointer = bytes == 0 ? nullptr : allocate(bytes, false);
    if (bytes == 0) return;
    global<Pooled>()[*pointer] = pool;
    // Overwrites anything that was written before the stream reached this allocation, so that such a race shows.
    enqueue(target, [fresh = *pointer, bytes] { std::memset(fresh, 0xff, bytes); });
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return cuda_call(__func__, [&] {
    Stream& target = resolve(stream);
    require(!target.capture, cudaErrorStreamCaptureUnsupported, "the simulator has no allocations in graphs");
    if (pointer == nullptr) return;
    require(global<Pooled>().erase(pointer) == 1, cudaErrorInvalidValue,
            "the pointer does not start a live allocation from a pool");
    enqueue(target, [pointer] { deallocate(*find_allocation(pointer)); });
    ++machine().counters.frees;
  });
}
