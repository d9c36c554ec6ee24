// Carries outcomes from the dispatchers back to one JavaScript thread.
#pragma once

#include <napi.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "binding/dispatcher.h"
#include "binding/pin.h"
#include "core/backend.h"

namespace sf {

struct Reply {
  napi_deferred deferred = nullptr;
  Dispatcher* dispatcher = nullptr;
  std::vector<Pin> pins;
  std::shared_ptr<Resource> created;
  std::exception_ptr error;
};

// An Error with the message and the `code` that core/failure.h gives the exception.
Napi::Error errorOf(Napi::Env env, const std::exception_ptr& exception);

class Mailbox {
 public:
  static void install(Napi::Env env);
  static std::shared_ptr<Mailbox> of(Napi::Env env) {
    return *env.GetInstanceData<std::shared_ptr<Mailbox>>();
  }

  // Announces one reply, and keeps the event loop alive until it comes.
  void expect(napi_env env);
  // Called from a dispatcher, after the call's last use of JavaScript's memory.
  void send(std::unique_ptr<Reply> reply);
  // True once the JavaScript thread is ending, when waiting calls should be dropped.
  bool closing() const { return closing_; }

 private:
  static void deliver(napi_env env, napi_value callback, void* context, void* data);
  void close();

  napi_threadsafe_function function_ = nullptr;
  int undelivered_ = 0;
  std::mutex mutex_;
  std::condition_variable idle_;
  int running_ = 0;
  std::atomic<bool> closing_ = false;
};

}  // namespace sf
