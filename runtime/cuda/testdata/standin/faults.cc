// Calls that fail on request, and a count of what has not been released.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>

#include "standin.h"

static std::mutex mutex;

bool told_to_fail(const char* function) {
  static std::string order;
  static int calls;
  const char* given = getenv("STANDIN_FAIL");
  std::lock_guard lock(mutex);
  if (order != (given ? given : "")) order = given ? given : "", calls = 0;
  // cuCtxSetCurrent comes before every other call, so it fails only by name.
  if (!given || !(order == function || (strcmp(function, "cuCtxSetCurrent") != 0 && ++calls == atoi(given)))) return false;
  trace("fail %s\n", function);
  return true;
}

void count_live(int change) {
  static int live;
  std::lock_guard lock(mutex);
  live += change;
  if (FILE* file = getenv("STANDIN_LIVE") ? fopen(getenv("STANDIN_LIVE"), "w") : nullptr) {
    fprintf(file, "%d", live);
    fclose(file);
  }
}
