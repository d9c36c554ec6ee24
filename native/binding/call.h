// One call from JavaScript: reads and checks its named arguments, then starts its work.
// Whatever decides an address is copied, so that JavaScript cannot change it under a kernel.
#pragma once

#include <napi.h>

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "binding/handle.h"
#include "binding/mailbox.h"

namespace sf {

// Work for a dispatcher that settles a promise.
struct CallTask : Task {
  void finish(const std::exception_ptr& error) override;

  std::shared_ptr<Mailbox> mailbox;
  std::unique_ptr<Reply> reply = std::make_unique<Reply>();
  std::vector<std::shared_ptr<Resource>> held;
};

class Call {
 public:
  static constexpr size_t kAnyLength = std::numeric_limits<size_t>::max();

  explicit Call(const Napi::CallbackInfo& info);

  [[noreturn]] void refuse(const char* name, const std::string& expected) const;
  bool has(const char* name) const { return !arguments_.Get(name).IsUndefined(); }
  double number(const char* name) const;
  int integer(const char* name, int least, int most = std::numeric_limits<int>::max()) const;
  std::string text(const char* name) const;

  // A typed array that the call's work may read and write.
  template <class T>
  std::span<T> array(const char* name, size_t length = kAnyLength) {
    Napi::TypedArrayOf<T> typed = typedArray<T>(name, length);
    touches_.push_back(typed.Data());
    return {static_cast<T*>(pins_.emplace_back(typed).data()), typed.ElementLength()};
  }

  template <class T>
  std::vector<T> copied(const char* name, size_t length = kAnyLength) const {
    const Napi::TypedArrayOf<T> typed = typedArray<T>(name, length);
    return {typed.Data(), typed.Data() + typed.ElementLength()};
  }

  // A Float32Array or a handle to an array.
  Floats floats(const char* name, size_t length = kAnyLength);
  Floats resident(const char* name, size_t length = kAnyLength);
  // How many items of `size` floats an array holds.
  int itemsIn(const char* name, size_t length, size_t size) const;

  // The first handle that is read decides where the call runs, and the others must match it.
  template <class T>
  T& handle(const char* name) {
    Handle& found = anyHandle(name);
    if (dispatcher_ != nullptr && dispatcher_ != &found.dispatcher)
      refuse(name, "a handle of the same back end");
    dispatcher_ = &found.dispatcher;
    held_.push_back(found.resource);
    return cast<T>(name, found);
  }

  // A handle of any back end, good only until the call returns to JavaScript.
  template <class T>
  const T& peek(const char* name) const {
    return cast<T>(name, anyHandle(name));
  }

  void runOn(Dispatcher& dispatcher) { dispatcher_ = &dispatcher; }
  Napi::Value run(std::function<void()> work);
  Napi::Value create(std::function<std::shared_ptr<Resource>()> work);

  template <class Job>
  Napi::Value runBatched(Backend& backend, void (Backend::*method)(std::span<const Job>), Job job) {
    struct Batched : CallTask {
      void run(std::span<const std::unique_ptr<Task>> batch) override {
        std::vector<Job> jobs;
        for (const auto& task : batch) {
          const auto& member = static_cast<const Batched&>(*task);
          if (!member.mailbox->closing()) jobs.push_back(member.job);
        }
        if (!jobs.empty()) (backend->*method)(jobs);
      }
      Backend* backend{};
      void (Backend::*method)(std::span<const Job>){};
      Job job{};
    };
    static const char key = 0;
    auto task = std::make_unique<Batched>();
    task->batchKey = &key;
    task->backend = &backend;
    task->method = method;
    task->job = std::move(job);
    return start(std::move(task));
  }

 private:
  using ArrayType = std::pair<napi_typedarray_type, const char*>;
  static ArrayType typeOf(float /*tag*/) { return {napi_float32_array, "a Float32Array"}; }
  static ArrayType typeOf(double /*tag*/) { return {napi_float64_array, "a Float64Array"}; }
  static ArrayType typeOf(int32_t /*tag*/) { return {napi_int32_array, "an Int32Array"}; }
  static ArrayType typeOf(uint32_t /*tag*/) { return {napi_uint32_array, "a Uint32Array"}; }

  template <class T>
  Napi::TypedArrayOf<T> typedArray(const char* name, size_t length) const {
    const Napi::Value value = arguments_.Get(name);
    const auto [type, typeName] = typeOf(T{});
    if (!value.IsTypedArray() || value.As<Napi::TypedArray>().TypedArrayType() != type)
      refuse(name, typeName);
    const auto typed = value.As<Napi::TypedArrayOf<T>>();
    checkLength(name, typed.ElementLength(), length);
    return typed;
  }

  template <class T>
  T& cast(const char* name, const Handle& found) const {
    auto* resource = dynamic_cast<T*>(found.resource.get());
    if (resource == nullptr) refuse(name, "a handle of another kind");
    return *resource;
  }

  Handle& anyHandle(const char* name) const;
  void checkLength(const char* name, size_t length, size_t expected) const;
  Napi::Value start(std::unique_ptr<CallTask> task);

  Napi::Env env_;
  Napi::Object arguments_;
  Dispatcher* dispatcher_ = nullptr;
  std::vector<Pin> pins_;
  std::vector<const void*> touches_;
  std::vector<std::shared_ptr<Resource>> held_;
};

}  // namespace sf
