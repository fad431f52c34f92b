// The getters of acl_op.h, whose objects cannot exist here.
#include "acl/acl_op.h"
#include "status.h"

using namespace poolkit::acl;

namespace {

aclError refuse_object(const char* function, const void* object) {
  return guarded(function, [&] {
    refuse(kRuntime.invalid, "the argument is ", object,
           ", but poolkit makes no aclDataBuffer or aclTensorDesc");
  });
}

}  // namespace

size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) {
  refuse_object(__func__, buffer);
  return 0;
}

void* aclGetDataBufferAddr(const aclDataBuffer* buffer) {
  refuse_object(__func__, buffer);
  return nullptr;
}

aclDataType aclGetTensorDescType(const aclTensorDesc* desc) {
  refuse_object(__func__, desc);
  return ACL_DT_UNDEFINED;
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc) {
  refuse_object(__func__, desc);
  return ACL_FORMAT_UNDEFINED;
}

size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) {
  refuse_object(__func__, desc);
  return 0;
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t /*index*/, int64_t* /*size*/) {
  return refuse_object(__func__, desc);
}
