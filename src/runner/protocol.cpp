#include "runner/protocol.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace roundoff::runner {

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void Mapping::resize(size_t size) {
  if (size == bytes_.size()) return;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_, 0);
  if (pages == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot map the shared memory");
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  bytes_ = {static_cast<std::byte*>(pages), size};
}

}  // namespace roundoff::runner
