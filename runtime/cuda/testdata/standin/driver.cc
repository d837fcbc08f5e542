// The driver API, with the limits of an A100. cuda.h gives each function its versioned name.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "standin.h"

typedef std::vector<std::function<CUresult()>> Work;
struct CUctx_st {};
struct CUstream_st { Work waiting, *capture; Live live; };
struct CUgraph_st { Work work; Live live; };
struct CUgraphExec_st { Work work; Live live; };
struct CUfunc_st { std::string name; const Entry* entry; };
struct CUmod_st { void* library; std::map<std::string, CUfunc_st> functions; };

namespace {

std::recursive_mutex one_at_a_time;
bool started;
CUctx_st primary;
thread_local CUcontext current;
CUresult sticky;  // a failed kernel ends the context
std::set<CUstream> streams;
std::map<const char*, size_t, std::greater<>> pinned;

int architecture() { return getenv("STANDIN_ARCHITECTURE") ? atoi(getenv("STANDIN_ARCHITECTURE")) : 80; }

bool is_pinned(const void* at, size_t bytes) {
  const auto block = pinned.lower_bound((const char*)at);
  return block != pinned.end() && (const char*)at + bytes <= block->first + block->second;
}

CUresult drain(CUstream stream) {
  if (stream->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  for (auto& work : stream->waiting)
    if (sticky == CUDA_SUCCESS) sticky = work();
  stream->waiting.clear();
  return sticky;
}

// The real driver may wait for the device where this is asked, which no capture survives.
bool any_capture() {
  for (CUstream stream : streams)
    if (stream->capture) return true;
  return false;
}

// Returns the path of a library for the host that has the kernels of a source, or "".
std::string build(const char* source) {
  const std::string name = "/modules/" + std::to_string(getpid()) + ".cu", file = getenv("STANDIN_HOME") + name;
  FILE* out = fopen(file.c_str(), "w");
  if (!out || fputs(source, out) < 0 || fclose(out) != 0) return "";
  char path[4096] = {};
  FILE* built = popen(("\"$STANDIN_HOME/build-module\" \"$STANDIN_HOME" + name + "\"").c_str(), "r");
  const bool succeeded = built && (fread(path, 1, sizeof path - 1, built), pclose(built) == 0);
  unlink(file.c_str());
  return succeeded ? path : "";
}

const std::map<CUresult, std::pair<const char*, const char*>> errors = {
#define ERROR(name, meaning) {CUDA_ERROR_##name, {"CUDA_ERROR_" #name, meaning}}
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "cuInit was not called"),
    ERROR(NO_DEVICE, "no device is visible"),
    ERROR(INVALID_IMAGE, "the module is not valid"),
    ERROR(NO_BINARY_FOR_GPU, "the module is for another architecture"),
    ERROR(INVALID_CONTEXT, "this thread has no context"),
    ERROR(INVALID_HANDLE, "the handle is not valid"),
    ERROR(NOT_FOUND, "no such function"),
    ERROR(ILLEGAL_ADDRESS, "a kernel used an illegal address"),
    ERROR(MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    ERROR(LAUNCH_FAILED, "a kernel failed"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    ERROR(UNKNOWN, "the stand-in was told to fail"),
};

}  // namespace

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define MAY_FAIL REQUIRE(!told_to_fail(__func__), UNKNOWN)
#define LOCKED std::lock_guard lock(one_at_a_time); REQUIRE(started, NOT_INITIALIZED)
#define CURRENT LOCKED; REQUIRE(current == &primary, INVALID_CONTEXT)
#define STARTED LOCKED; MAY_FAIL
#define IN_CONTEXT CURRENT; if (sticky) return sticky; MAY_FAIL
#define ON(stream) IN_CONTEXT; REQUIRE(streams.count(stream), INVALID_HANDLE)
#define DONE return CUDA_SUCCESS
// A call that releases something does so even if it then fails, or no caller could avoid a leak.
#define RELEASED MAY_FAIL; return sticky

void trace(const char* format, ...) {
  FILE* file = getenv("STANDIN_TRACE") ? fopen(getenv("STANDIN_TRACE"), "a") : nullptr;
  if (!file) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(file, format, arguments);
  va_end(arguments);
  fclose(file);
}

CUresult enqueue(CUstream stream, std::function<CUresult()> work) {
  CURRENT;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  if (getenv("STANDIN_IDLE")) DONE;
  (stream->capture ? *stream->capture : stream->waiting).push_back(work);
  DONE;
}

CUresult cuInit(unsigned flags) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  MAY_FAIL;
  REQUIRE(flags == 0, INVALID_VALUE);
  REQUIRE(!visible || *visible, NO_DEVICE);
  started = true;
  DONE;
}

// NVRTC asks for this, and crashes if it is missing.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuDriverGetVersion(int* version) { MAY_FAIL; *version = CUDA_VERSION; DONE; }

CUresult cuGetErrorName(CUresult error, const char** text) {
  *text = errors.count(error) ? errors.at(error).first : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = errors.count(error) ? errors.at(error).second : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) { STARTED; REQUIRE(ordinal == 0, INVALID_VALUE); *device = 0; DONE; }
CUresult cuDeviceGetName(char* name, int length, CUdevice) { STARTED; snprintf(name, length, "the stand-in GPU"); DONE; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  STARTED;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = architecture() / 10; DONE;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = architecture() % 10; DONE;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 2; DONE;  // so few that blocks take several tasks
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 1215000; DONE;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 5120; DONE;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { STARTED; *context = &primary; DONE; }
CUresult cuCtxSetCurrent(CUcontext context) { STARTED; current = context; DONE; }

CUresult cuMemGetInfo(size_t* free, size_t* total) { IN_CONTEXT; *free = free_memory(), *total = total_memory(); DONE; }
CUresult cuMemAlloc(CUdeviceptr* at, size_t bytes) { IN_CONTEXT; REQUIRE(!any_capture(), STREAM_CAPTURE_UNSUPPORTED); return allocate(at, bytes); }

CUresult cuMemFree(CUdeviceptr at) {
  CURRENT;
  REQUIRE(!any_capture(), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(release(at) == CUDA_SUCCESS, INVALID_VALUE);
  RELEASED;
}

CUresult cuMemAllocHost(void** at, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(!any_capture(), STREAM_CAPTURE_UNSUPPORTED);
  pinned[(char*)(*at = malloc(bytes))] = bytes, count_live(1);
  DONE;
}

CUresult cuMemFreeHost(void* at) {
  CURRENT;
  REQUIRE(!any_capture(), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(pinned.erase((char*)at), INVALID_VALUE);
  free(at), count_live(-1);
  RELEASED;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) { IN_CONTEXT; streams.insert(*stream = new CUstream_st{}); DONE; }
CUresult cuStreamSynchronize(CUstream stream) { ON(stream); return drain(stream); }

CUresult cuStreamDestroy(CUstream stream) {
  CURRENT;
  REQUIRE(streams.erase(stream), INVALID_HANDLE);
  drain(stream);
  delete stream;
  RELEASED;
}

// Pinned memory is read as late as can be. When pageable memory is read is not promised, so that is refused.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  ON(stream);
  REQUIRE(on_host(to, bytes) && is_pinned(from, bytes), INVALID_VALUE);
  trace("upload %zu\n", bytes);
  return enqueue(stream, [=] {
    REQUIRE(on_host(to, bytes) && is_pinned(from, bytes), ILLEGAL_ADDRESS);
    memcpy(on_host(to, bytes), from, bytes);
    DONE;
  });
}

// A copy to pageable memory is complete when the call returns.
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ON(stream);
  REQUIRE(on_host(from, bytes), INVALID_VALUE);
  trace("download %zu\n", bytes);
  if (CUresult error = drain(stream)) return error;
  memcpy(to, on_host(from, bytes), bytes);
  DONE;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ON(stream);
  REQUIRE(on_host(to, bytes) && on_host(from, bytes) && (to + bytes <= from || from + bytes <= to), INVALID_VALUE);
  trace("copy %zu\n", bytes);
  return enqueue(stream, [=] {
    REQUIRE(on_host(to, bytes) && on_host(from, bytes), ILLEGAL_ADDRESS);
    memcpy(on_host(to, bytes), on_host(from, bytes), bytes);
    DONE;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ON(stream);
  REQUIRE(!stream->capture && mode == CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);  // ties to threads are not modelled
  stream->capture = new Work;
  DONE;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CURRENT;
  REQUIRE(streams.count(stream) && stream->capture, INVALID_VALUE);
  const std::unique_ptr<Work> captured(std::exchange(stream->capture, nullptr));
  MAY_FAIL;
  *graph = new CUgraph_st{*captured};
  DONE;
}

CUresult cuGraphInstantiate(CUgraphExec* exec, CUgraph graph, unsigned long long) { IN_CONTEXT; *exec = new CUgraphExec_st{graph->work}; DONE; }
CUresult cuGraphDestroy(CUgraph graph) { CURRENT; delete graph; RELEASED; }
CUresult cuGraphExecDestroy(CUgraphExec exec) { CURRENT; delete exec; RELEASED; }

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  ON(stream);
  trace("replay %zu\n", exec->work.size());
  for (auto& work : exec->work) enqueue(stream, work);
  DONE;
}

CUresult cuModuleLoadData(CUmodule* module, const void* data) {
  IN_CONTEXT;
  REQUIRE(!any_capture(), STREAM_CAPTURE_UNSUPPORTED);
  const char* source = (const char*)data;
  REQUIRE(strncmp(source, source_mark, strlen(source_mark)) == 0, INVALID_IMAGE);
  // PTX serves any later GPU, and a cubin only those of its generation.
  const char* code = source + strlen(source) + 1;
  const bool is_cubin = memcmp(code, "\177ELF", 4) == 0;
  const int built_for = atoi(source + strlen(source_mark) + strlen("#define __CUDA_ARCH__")) / 10;
  REQUIRE(is_cubin || strstr(code, "\n.target sm_"), INVALID_IMAGE);
  REQUIRE(built_for <= architecture() && (!is_cubin || built_for / 10 == architecture() / 10), NO_BINARY_FOR_GPU);
  static std::map<std::string, std::string> built;
  if (built[source].empty()) built[source] = build(source);
  REQUIRE(!built[source].empty(), INVALID_IMAGE);
  void* library = dlopen(built[source].c_str(), RTLD_NOW);
  if (!library) fprintf(stderr, "stand-in GPU: %s\n", dlerror());
  REQUIRE(library, INVALID_IMAGE);
  *module = new CUmod_st{library}, count_live(1);
  DONE;
}

// The functions are kept, so that a launch after this fails cleanly.
CUresult cuModuleUnload(CUmodule module) {
  CURRENT;
  for (auto& [name, function] : module->functions) function.entry = nullptr;
  dlclose(module->library), count_live(-1);
  RELEASED;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  IN_CONTEXT;
  const Entry* entry = (const Entry*)dlsym(module->library, (std::string("entry_") + name).c_str());
  REQUIRE(entry, NOT_FOUND);
  *function = &module->functions.insert({name, {name, entry}}).first->second;
  DONE;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** parameters, void** extra) {
  ON(stream);
  REQUIRE(function && function->entry, INVALID_HANDLE);
  REQUIRE(gx - 1 < 0x7fffffff && gy - 1 < 65535 && gz - 1 < 65535, INVALID_VALUE);
  REQUIRE(bx - 1 < 1024 && by - 1 < 1024 && bz - 1 < 64 && bx * by * bz <= max_threads, INVALID_VALUE);
  REQUIRE(shared <= 44 << 10 && parameters && !extra, INVALID_VALUE);  // of 48 KiB, 4 are taken here to be static
  std::vector<unsigned long long> arguments(function->entry->arguments);
  for (size_t i = 0; i < arguments.size(); i++) {
    if (const int size = function->entry->sizes[i]) memcpy(&arguments[i], parameters[i], size);
    else arguments[i] = for_kernel(*(CUdeviceptr*)parameters[i]);
  }
  trace("launch %s %u of %ux%u\n", function->name.c_str(), gx, bx, by);
  return enqueue(stream, [=]() mutable {
    REQUIRE(function->entry, LAUNCH_FAILED);
    return run_grid(function->name.c_str(), *function->entry, arguments.data(), {gx, gy, gz}, {bx, by, bz}, shared);
  });
}
