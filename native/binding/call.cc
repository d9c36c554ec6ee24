#include "binding/call.h"

#include <cmath>

namespace sf {
namespace {

struct Single : CallTask {
  explicit Single(std::function<std::shared_ptr<Resource>()> work) : work(std::move(work)) {}
  void run(std::span<const std::unique_ptr<Task>> /*batch*/) override {
    if (!mailbox->closing()) reply->created = work();
  }
  std::function<std::shared_ptr<Resource>()> work;
};

}  // namespace

void CallTask::finish(const std::exception_ptr& error) {
  reply->error = error;
  mailbox->send(std::move(reply));
}

Call::Call(const Napi::CallbackInfo& info) : env_(info.Env()) {
  if (!info[0].IsObject()) refuse("arguments", "an object");
  arguments_ = info[0].As<Napi::Object>();
}

void Call::refuse(const char* name, const std::string& expected) const {
  throw Napi::TypeError::New(env_, std::string(name) + ": expected " + expected);
}

double Call::number(const char* name) const {
  const Napi::Value value = arguments_.Get(name);
  if (!value.IsNumber() || !std::isfinite(value.As<Napi::Number>().DoubleValue()))
    refuse(name, "a finite number");
  return value.As<Napi::Number>().DoubleValue();
}

int Call::integer(const char* name, int least, int most) const {
  const double value = number(name);
  if (value != std::floor(value) || value < least || value > most) {
    refuse(name, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return static_cast<int>(value);
}

std::string Call::text(const char* name) const {
  const Napi::Value value = arguments_.Get(name);
  if (!value.IsString()) refuse(name, "a string");
  return value.As<Napi::String>();
}

void Call::checkLength(const char* name, size_t length, size_t expected) const {
  if (expected != kAnyLength && length != expected) {
    refuse(name, std::to_string(expected) + " values, but got " + std::to_string(length));
  }
}

Floats Call::floats(const char* name, size_t length) {
  if (Handle::of(arguments_.Get(name)) != nullptr) return resident(name, length);
  const std::span<float> values = array<float>(name, length);
  return {values.data(), values.size(), false};
}

Floats Call::resident(const char* name, size_t length) {
  const Floats values = handle<Array>(name).floats;
  checkLength(name, values.size, length);
  touches_.push_back(values.data);
  return values;
}

int Call::itemsIn(const char* name, size_t length, size_t size) const {
  constexpr size_t kMostItems = size_t{1} << 24;
  if (length == 0 || length % size != 0 || length / size > kMostItems) {
    refuse(name, "a multiple of " + std::to_string(size) + " values, but got " + std::to_string(length));
  }
  return static_cast<int>(length / size);
}

Handle& Call::anyHandle(const char* name) const {
  Handle* found = Handle::of(arguments_.Get(name));
  if (found == nullptr) refuse(name, "a handle");
  if (!found->resource) refuse(name, "a live handle, but it was disposed");
  return *found;
}

Napi::Value Call::run(std::function<void()> work) {
  return create([work = std::move(work)] {
    work();
    return nullptr;
  });
}

Napi::Value Call::create(std::function<std::shared_ptr<Resource>()> work) {
  return start(std::make_unique<Single>(std::move(work)));
}

Napi::Value Call::start(std::unique_ptr<CallTask> task) {
  Reply& reply = *task->reply;
  napi_value promise = nullptr;
  NAPI_THROW_IF_FAILED(env_, napi_create_promise(env_, &reply.deferred, &promise), Napi::Value());
  for (Pin& pin : pins_) pin.hold(env_);
  reply.pins = std::move(pins_);
  reply.dispatcher = dispatcher_;
  task->held = std::move(held_);
  task->touches = std::move(touches_);
  task->mailbox = Mailbox::of(env_);
  task->mailbox->expect(env_);
  dispatcher_->post(std::move(task));
  return {env_, promise};
}

}  // namespace sf
