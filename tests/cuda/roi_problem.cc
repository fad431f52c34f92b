#include "roi_problem.h"

#include <cmath>
#include <limits>

namespace poolkit::test {

RoiProblem RoiProblem::random(Random& random) {
  const auto bins = [&] {
    return random.chance(0.1) ? random.integer(15, 19) : random.integer(1, 5);
  };
  RoiProblem problem{
      .dtype = random.chance(0.1) ? DType::kFloat64 : random.tuned_dtype(),
      .shape = {random.integer(1, 2), random.size_near_vector(16), random.integer(1, 12),
                random.integer(1, 19)},
      .output_size = {bins(), bins()},
      .scale = random.pick({1.0, 0.25, 0.3}),
      .box_dtype =
          random.pick({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kFloat64}),
      .contents = random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials}),
      .layout = [&random] { return random.layout(); },
      .place = at_random(random)};
  problem.scatter_boxes(random, static_cast<int>(random.integer(1, 5)));
  return problem;
}

void RoiProblem::scatter_boxes(Random& random, int count) {
  boxes.clear();
  for (int k = 0; k < count; ++k) {
    const double spread = random.pick({0.02, 0.3, 0.3, 0.6, 0.6, -0.3, 100.0});
    const auto width = static_cast<double>(shape[3]) / scale;
    const auto height = static_cast<double>(shape[2]) / scale;
    const double x = width * random.real(-0.2, 1.2), y = height * random.real(-0.2, 1.2);
    const double dx = width * spread * random.real(0, 1), dy = height * spread * random.real(0, 1);
    const bool is_whole = random.chance(0.2);  // So that samples fall on cells and on borders.
    boxes.push_back(static_cast<double>(random.integer(0, shape[0] - 1)));
    for (const double side : {x - dx, y - dy, x + dx, y + dy}) {
      boxes.push_back(is_whole ? std::round(side) : side);
    }
  }
}

const std::vector<std::vector<double>>& bad_boxes() {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static const std::vector<std::vector<double>> boxes{
      {2, 0, 0, 3, 3},    {-1, 0, 0, 3, 3},        {kNan, 0, 0, 3, 3}, {1e30, 0, 0, 3, 3},
      {0, kNan, 0, 3, 3}, {1, 0, 0, 3, kInfinity}, {0, 0, -1e9, 3, 3}};
  return boxes;
}

TestTensor with_rows(const TestTensor& tensor, const std::vector<int64_t>& rows, double value) {
  std::vector<double> values = tensor.values();
  const int64_t length = std::ssize(values) / std::max<int64_t>(tensor.desc().shape[0], 1);
  for (const int64_t row : rows) std::fill_n(values.begin() + row * length, length, value);
  TestTensor copy(tensor.desc());
  copy.assign(values);
  return copy;
}

}  // namespace poolkit::test
