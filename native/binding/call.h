// One call from JavaScript: reads and checks its named arguments, then starts its work.
// Whatever decides an address is copied, so that JavaScript cannot change it under a kernel.
#pragma once

#include <napi.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "binding/handle.h"
#include "binding/mailbox.h"

namespace sf {

class Call {
 public:
  static constexpr size_t kAnyLength = std::numeric_limits<size_t>::max();

  explicit Call(const Napi::CallbackInfo& info);

  [[noreturn]] void refuse(const char* name, const std::string& expected) const;
  bool has(const char* name) const { return !arguments_.Get(name).IsUndefined(); }
  double number(const char* name) const;
  float single(const char* name) const { return static_cast<float>(number(name)); }
  int integer(const char* name, int least, int most = std::numeric_limits<int>::max()) const;
  bool flag(const char* name) const { return integer(name, 0, 1) == 1; }
  std::string text(const char* name) const;
  RandomKey key() const;

  // A typed array that the call's work may read and write.
  template <class T>
  std::span<T> array(const char* name, size_t length = kAnyLength) {
    Napi::TypedArrayOf<T> typed = typedArray<T>(name, length);
    // Any two views of one buffer count as the same array.
    writes_.push_back(reinterpret_cast<const char*>(typed.Data()) - typed.ByteOffset());
    return {static_cast<T*>(pins_.emplace_back(typed).data()), typed.ElementLength()};
  }

  // One that it only reads.
  template <class T>
  std::span<const T> input(const char* name, size_t length = kAnyLength) {
    const std::span<T> values = array<T>(name, length);
    onlyReads();
    return values;
  }

  template <class T>
  std::vector<T> copied(const char* name, size_t length = kAnyLength) const {
    const Napi::TypedArrayOf<T> typed = typedArray<T>(name, length);
    std::vector<T> values(typed.ElementLength());
    std::copy_n(typed.Data(), values.size(), values.data());
    return values;
  }

  // A copy, as one or more structs whose members are all of type T.
  template <class Record, class T>
  std::vector<Record> records(const char* name) const {
    const std::vector<T> values = copied<T>(name);
    std::vector<Record> result(itemsIn(name, values.size(), sizeof(Record) / sizeof(T)));
    std::memcpy(result.data(), values.data(), values.size() * sizeof(T));
    return result;
  }

  // A Float32Array or a handle to an array.
  Floats floats(const char* name, size_t length = kAnyLength);
  Floats resident(const char* name, size_t length = kAnyLength);
  // How many items of `size` floats an array holds.
  int itemsIn(const char* name, size_t length, size_t size) const;
  void checkApart(const char* name, Floats output, Floats input) const;

  // The first handle that is read decides where the call runs, and the others must match it.
  template <class T>
  T& handle(const char* name) {
    Handle& found = anyHandle(name);
    if (dispatcher_ != nullptr && dispatcher_ != &found.dispatcher)
      refuse(name, "a handle of the same back end");
    dispatcher_ = &found.dispatcher;
    // Back ends and banks never change, and an array is known by its values.
    if constexpr (!std::is_base_of_v<Backend, T> && !std::is_same_v<Bank, T> && !std::is_same_v<Array, T>)
      writes_.push_back(found.resource.get());
    held_.push_back(found.resource);
    return cast<T>(name, found);
  }

  // A handle of any back end. It must hold only the host's memory, since any dispatcher may come to free it.
  template <class T>
  const T& foreign(const char* name) {
    const Handle& found = anyHandle(name);
    held_.push_back(found.resource);
    return cast<T>(name, found);
  }

  void runOn(Dispatcher& dispatcher) { dispatcher_ = &dispatcher; }
  void setPace(Pace pace) { pace_ = pace; }
  // Promises that the array which was named last is only read, so that other calls may read it at the same
  // time.
  void onlyReads();
  Napi::Value run(std::function<void()> work);
  Napi::Value create(std::function<std::shared_ptr<Resource>()> work);

  template <class Owner, class Job>
  Napi::Value run(Owner& backend, void (Owner::*method)(const Job&), Job job) {
    return run([&backend, method, job = std::move(job)] { (backend.*method)(job); });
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

  Napi::Env env_;
  Napi::Object arguments_;
  Dispatcher* dispatcher_ = nullptr;
  std::vector<Pin> pins_;
  std::vector<const void*> reads_, writes_;
  Pace pace_ = Pace::kQuick;
  std::vector<std::shared_ptr<Resource>> held_;
};

}  // namespace sf
