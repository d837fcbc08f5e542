// The real NVRTC, but for its cubins and PTX, which gain the source that the stand-in driver runs.
// What is not defined here is found in the real library, on which this one depends.
//
// With OLDEST and NEWEST defined it poses as a release that knows only those architectures.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "standin.h"

#define REAL(name) ((decltype(&name))dlsym(RTLD_NEXT, #name))
#define ENTER if (told_to_fail(__func__)) return NVRTC_ERROR_INTERNAL_ERROR

static std::string& source_of(nvrtcProgram program) {
  static std::mutex mutex;
  static std::map<nvrtcProgram, std::string> sources;
  std::lock_guard lock(mutex);
  return sources[program];
}

#ifdef OLDEST
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { *count = 2; return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* list) { list[0] = OLDEST, list[1] = NEWEST; return NVRTC_SUCCESS; }
#endif

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int n, const char* const* headers, const char* const* names) {
  ENTER;
  const nvrtcResult result = REAL(nvrtcCreateProgram)(program, source, name, n, headers, names);
  if (result == NVRTC_SUCCESS) source_of(*program) = source, count_live(1);
  return result;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  count_live(-1);
  return REAL(nvrtcDestroyProgram)(program);
}

// The first option names the architecture.
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int n, const char* const* given) {
  ENTER;
  std::vector<const char*> options(given, given + n);
  const int architecture = atoi(strchr(options[0], '_') + 1);
  std::string head = source_mark + ("#define __CUDA_ARCH__ " + std::to_string(10 * architecture) + "\n");
  for (std::string option : options)
    if (option.rfind("-D", 0) == 0) head += "#define " + option.replace(option.find('='), 1, " ").substr(2) + "\n";
  source_of(program).insert(0, head + "#line 1\n");
  trace("compile %s\n", options[0]);
#ifdef OLDEST
  if (architecture < 75) options[0] = "--gpu-architecture=sm_75";  // the oldest that the real one takes
#endif
  return REAL(nvrtcCompileProgram)(program, n, options.data());
}

#define WITH_SOURCE(Kind) \
  nvrtcResult nvrtcGet##Kind##Size(nvrtcProgram program, size_t* size) { \
    ENTER; \
    const nvrtcResult result = REAL(nvrtcGet##Kind##Size)(program, size); \
    *size += source_of(program).size() + 1; \
    return result; \
  } \
  nvrtcResult nvrtcGet##Kind(nvrtcProgram program, char* code) { \
    ENTER; \
    return REAL(nvrtcGet##Kind)(program, stpcpy(code, source_of(program).c_str()) + 1); \
  }
WITH_SOURCE(CUBIN)
WITH_SOURCE(PTX)
