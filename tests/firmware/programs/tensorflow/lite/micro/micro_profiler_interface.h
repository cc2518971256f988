// A stand-in with the signatures of TFLM's class, in the namespace that it has had since it moved.
#include <stdint.h>

namespace tflite {
namespace micro {
struct MicroProfilerInterface {
  virtual ~MicroProfilerInterface() {}
  virtual uint32_t BeginEvent(const char*) = 0;
  virtual void EndEvent(uint32_t) = 0;
};
}
using micro::MicroProfilerInterface;
}
