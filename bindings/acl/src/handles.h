// The objects that a caller holds by address. Knowing which are alive turns a second destroy, or a
// second launch of a one-shot executor, into a refusal instead of a crash.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "status.h"

namespace poolkit::acl {

/// T has a `kStatuses`, and a `kWhat` that completes "must be ...".
template <class T, class Deleter = std::default_delete<T>>
class Handles {
 public:
  using Owner = std::unique_ptr<T, Deleter>;

  /// Hands the object over to the caller.
  static T* add(Owner object) {
    const std::lock_guard lock(table().mutex);
    table().live.emplace(key(object.get()), object.get_deleter());
    return object.release();
  }

  static bool is_live(const void* handle) {
    const std::lock_guard lock(table().mutex);
    return table().live.contains(key(handle));
  }

  static T& get(const char* name, const void* handle) {
    if (!is_live(non_null(T::kStatuses, name, handle))) refuse_unknown(name, handle);
    return *object_at(handle);
  }

  /// Takes the object back from the caller.
  static Owner take(const char* name, const void* handle) {
    non_null(T::kStatuses, name, handle);
    const std::lock_guard lock(table().mutex);
    const auto entry = table().live.extract(key(handle));
    if (entry.empty()) refuse_unknown(name, handle);
    return Owner(object_at(handle), entry.mapped());
  }

  /// Like free(), this accepts null.
  static void destroy(const char* name, const void* handle) {
    if (handle != nullptr) take(name, handle);
  }

 private:
  struct Table {
    std::mutex mutex;
    std::unordered_map<uintptr_t, Deleter> live;
  };

  // Never destroyed, since programs release handles from the destructors of their globals.
  static Table& table() {
    static Table* const instance = new Table;
    return *instance;
  }

  // Inverted, or a leak checker would count the table as an owner and miss the caller's leaks.
  static uintptr_t key(const void* handle) { return ~reinterpret_cast<uintptr_t>(handle); }

  static T* object_at(const void* handle) { return static_cast<T*>(const_cast<void*>(handle)); }

  [[noreturn]] static void refuse_unknown(const char* name, const void* handle) {
    refuse(T::kStatuses.invalid, name, " is ", handle, ", but must be ", T::kWhat);
  }
};

}  // namespace poolkit::acl
