// The rules of the aclnnMaxPool specification, and views.
#include <math.h>

#include "aclnnop/aclnn_max_pool.h"
#include "support.h"

typedef struct {
  List kernel, strides, pads, dilations;
  int64_t auto_pad, ceil_mode;
} Attributes;

static aclnnStatus pool_with(const aclTensor* self, aclTensor* out, Attributes a) {
  Planned planned = {12345, NULL};
  const aclnnStatus status = aclnnMaxPoolGetWorkspaceSize(
      self, array(a.kernel), array(a.strides), a.auto_pad, array(a.pads), array(a.dilations),
      a.ceil_mode, out, &planned.workspace_size, &planned.executor);
  if (status == ACL_SUCCESS) return launch(aclnnMaxPool, planned);
  EXPECT(planned.workspace_size == 12345 && planned.executor == NULL);
  return status;
}

#define POOL(self, out, ...) pool_with(self, out, (Attributes){__VA_ARGS__})

static aclTensor* image(int64_t height, int64_t width, float* data) {
  return dense(ACL_FLOAT, LIST(1, 1, height, width), data);
}

TEST(empty_strides_mean_one) {
  float x[9], y[4];
  fill_ramp(x, 9);
  EXPECT_OK(POOL(image(3, 3, x), image(2, 2, y), .kernel = LIST(2)));
  EXPECT_VALUES(float, y, 5, 6, 8, 9);
}

TEST(rank_three_is_channels_height_width) {
  float x[8], y[2];
  fill_ramp(x, 8);
  EXPECT_OK(POOL(dense(ACL_FLOAT, LIST(2, 2, 2), x), dense(ACL_FLOAT, LIST(2, 1, 1), y),
                 .kernel = LIST(2, 2), .dilations = LIST(1, 1, 1, 1)));
  EXPECT_VALUES(float, y, 4, 8);
}

TEST(pads_of_each_length) {
  float x[4] = {-1, -2, -3, -4}, all[9], rows[3], top_right[4];
  EXPECT_OK(POOL(image(2, 2, x), image(3, 3, all), .kernel = LIST(2), .pads = LIST(1)));
  EXPECT_VALUES(float, all, -1, -1, -2, -1, -1, -2, -3, -3, -4);
  EXPECT_OK(POOL(image(2, 2, x), image(3, 1, rows), .kernel = LIST(2), .pads = LIST(1, 0)));
  EXPECT_VALUES(float, rows, -1, -1, -3);
  EXPECT_OK(
      POOL(image(2, 2, x), image(2, 2, top_right), .kernel = LIST(2), .pads = LIST(1, 0, 0, 1)));
  EXPECT_VALUES(float, top_right, -1, -2, -1, -2);
}

TEST(ceil_mode_is_any_non_zero_value_and_drops_a_window_past_the_data) {
  float x[3] = {1, 2, 3}, y[2];
  EXPECT_OK(POOL(image(1, 3, x), image(1, 2, y), .kernel = LIST(1, 2), .strides = LIST(2),
                 .ceil_mode = INT64_MIN));
  EXPECT_VALUES(float, y, 2, 3);
  EXPECT_OK(POOL(image(1, 3, x), image(1, 2, y), .kernel = LIST(1, 2), .strides = LIST(2),
                 .pads = LIST(0, 1), .ceil_mode = 1));
  EXPECT_VALUES(float, y, 1, 3);
}

TEST(float16_and_nan) {
  uint16_t halves[4] = {0xc000, 0x3c00, 0x4200, 0xfc00}, largest[1];  // -2, 1, 3, -inf
  EXPECT_OK(POOL(dense(ACL_FLOAT16, LIST(1, 2, 2), halves),
                 dense(ACL_FLOAT16, LIST(1, 1, 1), largest), .kernel = LIST(2)));
  EXPECT_VALUES(uint16_t, largest, 0x4200);
  float x[4] = {3, NAN, 1, 2}, y[1] = {0};
  EXPECT_OK(POOL(image(2, 2, x), image(1, 1, y), .kernel = LIST(2)));
  EXPECT(isnan(y[0]));
}

TEST(an_empty_batch_needs_no_data) {
  EXPECT_OK(POOL(dense(ACL_FLOAT, LIST(0, 3, 2, 2), NULL), dense(ACL_FLOAT, LIST(0, 3, 1, 1), NULL),
                 .kernel = LIST(2)));
}

// Large enough for vectors, their tails and threads.
TEST(a_network_layer_in_both_layouts_equals_plain_loops) {
  enum { kC = 35, kIn = 90, kOut = 45, kInCount = kC * kIn * kIn, kOutCount = kC * kOut * kOut };
  static float x[kInCount], y[kOutCount];
  for (int64_t i = 0; i < kInCount; ++i) x[i] = (float)(i * 7919 % 10007 - 9000);
  for (int last = 0; last < 2; ++last) {
    const List in = last ? LIST(1, kIn * kC, kC) : LIST(kIn * kIn, kIn, 1);
    const List out = last ? LIST(1, kOut * kC, kC) : LIST(kOut * kOut, kOut, 1);
    EXPECT_OK(POOL(view(LIST(kC, kIn, kIn), in, 0, kInCount, x),
                   view(LIST(kC, kOut, kOut), out, 0, kOutCount, y), .kernel = LIST(3),
                   .strides = LIST(2), .pads = LIST(1)));
    for (int i = 0; i < kOutCount; ++i) {
      const int c = i / (kOut * kOut), row = i / kOut % kOut, column = i % kOut;
      float largest = -INFINITY;
      for (int tap = 0; tap < 9; ++tap) {
        const int h = 2 * row - 1 + tap / 3, w = 2 * column - 1 + tap % 3;
        if (h < 0 || w < 0) continue;
        const float value = x[c * in.values[0] + h * in.values[1] + w * in.values[2]];
        if (value > largest) largest = value;
      }
      EXPECT(y[c * out.values[0] + row * out.values[1] + column * out.values[2]] == largest);
    }
  }
}

TEST(views_of_input_and_output_touch_only_their_own_elements) {
  float x[16], y[9] = {0};
  fill_ramp(x, 16);
  // The lower right 3x3, transposed, into the corners of a 3x3.
  EXPECT_OK(POOL(view(LIST(1, 3, 3), LIST(16, 1, 4), 5, 16, x),
                 view(LIST(1, 2, 2), LIST(9, 6, 2), 0, 9, y), .kernel = LIST(2)));
  EXPECT_VALUES(float, y, 11, 0, 15, 0, 0, 0, 12, 0, 16);
  // A reversed row, broadcast over two, into a reversed row.
  EXPECT_OK(POOL(view(LIST(1, 2, 4), LIST(0, 0, -1), 3, 16, x),
                 view(LIST(1, 1, 3), LIST(0, 0, -1), 5, 9, y), .kernel = LIST(2)));
  EXPECT_VALUES(float, y, 11, 0, 15, 2, 3, 4, 12, 0, 16);
}

TEST(a_view_outside_its_storage_is_refused) {
  float x[4] = {0}, y[1] = {7};
  const List dims = LIST(1, 2, 2), strides = LIST(4, 2, 1);
  aclTensor* const views[] = {view(dims, strides, 1, 4, x),
                              view(dims, strides, -1, 4, x),
                              view(dims, strides, 0, 3, x),
                              view(dims, strides, 0, 0, x),
                              view(dims, LIST(4, -2, 1), 1, 4, x),
                              view(dims, strides, INT64_MAX, INT64_MAX, x),
                              view(dims, LIST(4, INT64_MAX, INT64_MAX), 2, 4, x),
                              view(dims, LIST(4, INT64_MIN, INT64_MIN), 0, 4, x)};
  for (size_t i = 0; i < sizeof views / sizeof(aclTensor*); ++i) {
    EXPECT_INVALID(POOL(views[i], dense(ACL_FLOAT, LIST(1, 1, 1), y), .kernel = LIST(2)),
                   "within its storage");
    EXPECT(recent_message_has("self has shape [1, 2, 2]"));
  }
  EXPECT_INVALID(
      POOL(view(dims, strides, 0, -4, x), dense(ACL_FLOAT, LIST(1, 1, 1), y), .kernel = LIST(2)),
      "storage extent of -4");
  EXPECT_INVALID(
      POOL(dense(ACL_FLOAT, dims, x), view(LIST(1, 1, 1), strides, 1, 1, y), .kernel = LIST(2)),
      "out has shape");
  EXPECT_VALUES(float, y, 7);
}

TEST(wrong_tensors_are_refused) {
  float x[4] = {1, 2, 3, 4}, y[2] = {7, 7};
  aclTensor* const self = image(2, 2, x);
  aclTensor* const out = image(1, 1, y);
  const Attributes a = {.kernel = LIST(2)};
  const List dims = LIST(1, 1, 2, 2);
  EXPECT_INVALID(
      pool_with(dense(ACL_BF16, dims, x), out, a),
      "aclnnMaxPoolGetWorkspaceSize: self has type bfloat16, but must be float32 or float16");
  EXPECT_INVALID(pool_with(dense(ACL_BOOL, dims, x), out, a), "self has aclDataType 12");
  EXPECT_INVALID(pool_with(dense((aclDataType)999, dims, x), out, a), "aclDataType 999");
  EXPECT_INVALID(pool_with(self, dense(ACL_FLOAT16, LIST(1, 1, 1, 1), y), a), "out has type");
  EXPECT_INVALID(pool_with(dense(ACL_FLOAT, EMPTY, x), out, a), "self has shape []");
  EXPECT_INVALID(pool_with(dense(ACL_FLOAT, LIST(2, 2), x), out, a), "3 or 4 axes");
  EXPECT_INVALID(pool_with(dense(ACL_FLOAT, LIST(1, 1, 1, 2, 2), x), out, a), "3 or 4 axes");
  EXPECT_INVALID(pool_with(dense(ACL_FLOAT, LIST(1, 1, 1, 1, 2, 2), x), out, a), "self has 6 axes");
  EXPECT_INVALID(pool_with(view(LIST(-1, 1, 2, 2), LIST(4, 4, 2, 1), 0, 4, x), out, a), "negative");
  EXPECT_INVALID(pool_with(self, image(1, 2, y), a), "must have shape [1, 1, 1, 1]");
  EXPECT_INVALID(pool_with(self, dense(ACL_FLOAT, LIST(1, 1, 1), y), a), "out has shape");
  EXPECT_INVALID(pool_with(self, image(1, 1, x + 3), a), "out overlaps self");
  aclTensor* const nhwc =
      keep(aclCreateTensor(dims.values, 4, ACL_FLOAT, NULL, 0, ACL_FORMAT_NHWC, dims.values, 4, x));
  EXPECT_INVALID(pool_with(nhwc, out, a), "self has aclFormat 1");
  EXPECT_VALUES(float, x, 1, 2, 3, 4);
  EXPECT_VALUES(float, y, 7, 7);
}

TEST(wrong_attributes_are_refused) {
  float x[4] = {0}, y[1] = {7};
  aclTensor* const self = image(2, 2, x);
  aclTensor* const out = image(1, 1, y);
  const List two = LIST(2);
  EXPECT_INVALID(POOL(self, out, .kernel = EMPTY), "length of kernelShape is 0");
  EXPECT_INVALID(POOL(self, out, .kernel = LIST(2, 2, 2)), "length of kernelShape is 3");
  EXPECT_INVALID(POOL(self, out, .kernel = LIST(2, 0)), "kernelShape is [2, 0]");
  EXPECT_INVALID(POOL(self, out, .kernel = LIST(3)), "fit the padded input");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .strides = LIST(1, 1, 1)),
                 "length of strides is 3");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .strides = LIST(1, 0)), "strides is [1, 0]");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .auto_pad = 1), "autoPad is 1");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .pads = LIST(0, 0, 0)), "length of pads is 3");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .pads = LIST(-1)), "pads is [-1, -1]");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .pads = LIST(2, 0, 1, 0)), "at most kernelShape");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .dilations = LIST(1, 1, 1)), "length of dilations");
  EXPECT_INVALID(POOL(self, out, .kernel = two, .dilations = LIST(1, 2)), "dilations is [1, 2]");
  EXPECT_VALUES(float, y, 7);
}

TEST(each_null_argument_is_named) {
  const char* const reasons[] = {"self is null",          "kernelShape is null", "strides is null",
                                 "pads is null",          "dilations is null",   "out is null",
                                 "workspaceSize is null", "executor is null"};
  for (int null = 0; null < 8; ++null) {
    Planned planned = {0, NULL};
    void* arguments[] = {
        image(2, 2, NULL),       ARRAY(2),         ARRAY(1), ARRAY(0), ARRAY(1), image(1, 1, NULL),
        &planned.workspace_size, &planned.executor};
    arguments[null] = NULL;
    EXPECT_NULLPTR(
        aclnnMaxPoolGetWorkspaceSize(arguments[0], arguments[1], arguments[2], 0, arguments[3],
                                     arguments[4], 0, arguments[5], arguments[6], arguments[7]),
        reasons[null]);
    EXPECT(planned.executor == NULL);
  }
  EXPECT_NULLPTR(aclnnMaxPool(NULL, 0, NULL, NULL), "aclnnMaxPool: executor is null");
}
