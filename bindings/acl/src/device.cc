#include "device.h"

#include <atomic>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "handles.h"

using namespace poolkit::acl;

namespace {

constexpr int32_t kHostDevice = 0;

struct Context {
  static constexpr Statuses kStatuses = kRuntime;
  static constexpr const char* kWhat = "a context from aclrtCreateContext that is not destroyed";
};

struct Stream {
  static constexpr Statuses kStatuses = kRuntime;
  static constexpr const char* kWhat = "a stream from aclrtCreateStream that is not destroyed";
};

struct Event {
  static constexpr Statuses kStatuses = kRuntime;
  static constexpr const char* kWhat = "an event from aclrtCreateEvent that is not destroyed";
};

std::atomic<bool> initialized{false};
Context default_context;
thread_local Context* current_context = &default_context;

void check_device(int32_t device) {
  if (device == kHostDevice) return;
  refuse(ACL_ERROR_RT_INVALID_DEVICEID, "deviceId is ", device, ", but must be ", kHostDevice,
         ": the host is the only device");
}

void use_default_context(int32_t device) {
  check_device(device);
  current_context = &default_context;
}

void check_event_and_stream(aclrtEvent event, aclrtStream stream) {
  Handles<Event>::get("event", event);
  check_stream(kRuntime, stream);
}

}  // namespace

void poolkit::acl::check_stream(Statuses statuses, aclrtStream stream) {
  if (stream == nullptr || Handles<Stream>::is_live(stream)) return;
  refuse(statuses.invalid, "stream is ", stream, ", but must be null or ", Stream::kWhat);
}

aclError aclInit(const char* /*configPath*/) {
  return guarded(__func__, [] {
    if (!initialized.exchange(true)) return;
    refuse(ACL_ERROR_REPEAT_INITIALIZE, "it was called before, with no aclFinalize since");
  });
}

aclError aclFinalize() {
  initialized = false;
  return ACL_SUCCESS;
}

aclnnStatus aclnnInit(const char* /*configPath*/) { return ACL_SUCCESS; }

aclnnStatus aclnnFinalize() { return ACL_SUCCESS; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return guarded(__func__, [&] { *non_null(kRuntime, "count", count) = 1; });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return guarded(__func__, [&] { *non_null(kRuntime, "deviceId", deviceId) = kHostDevice; });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return guarded(__func__, [&] { use_default_context(deviceId); });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return guarded(__func__, [&] { use_default_context(deviceId); });
}

// Every launch and copy has finished by the time it returns.
aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return guarded(__func__, [&] {
    non_null(kRuntime, "context", context);
    check_device(deviceId);
    *context = current_context = Handles<Context>::add(std::make_unique<Context>());
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return guarded(__func__, [&] {
    current_context =
        context == &default_context ? &default_context : &Handles<Context>::get("context", context);
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return guarded(__func__, [&] {
    // Any thread may have destroyed it.
    if (!Handles<Context>::is_live(current_context)) current_context = &default_context;
    *non_null(kRuntime, "context", context) = current_context;
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return guarded(__func__, [&] { Handles<Context>::take("context", context); });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return guarded(__func__, [&] {
    non_null(kRuntime, "stream", stream);
    *stream = Handles<Stream>::add(std::make_unique<Stream>());
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return guarded(__func__, [&] { check_stream(kRuntime, stream); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return guarded(__func__, [&] { Handles<Stream>::take("stream", stream); });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return guarded(__func__, [&] {
    non_null(kRuntime, "event", event);
    *event = Handles<Event>::add(std::make_unique<Event>());
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return guarded(__func__, [&] { check_event_and_stream(event, stream); });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return guarded(__func__, [&] { check_event_and_stream(event, stream); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return guarded(__func__, [&] { Handles<Event>::get("event", event); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return guarded(__func__, [&] {
    Handles<Event>::get("event", event);
    *non_null(kRuntime, "status", status) = ACL_EVENT_RECORDED_STATUS_COMPLETE;
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return guarded(__func__, [&] { Handles<Event>::take("event", event); });
}
