#include "binding/call.h"

#include <cmath>

namespace sf {
namespace {

// Work for a dispatcher that settles a promise.
struct CallTask : Task {
  void run() override {
    if (!mailbox->closing()) reply->created = work();
  }
  void finish(const std::exception_ptr& error) override {
    reply->error = error;
    mailbox->send(std::move(reply));
  }

  std::function<std::shared_ptr<Resource>()> work;
  std::shared_ptr<Mailbox> mailbox;
  std::unique_ptr<Reply> reply = std::make_unique<Reply>();
  std::vector<std::shared_ptr<Resource>> held;
};

}  // namespace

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

RandomKey Call::key() const {
  const std::vector<uint32_t> words = copied<uint32_t>("key", 3);
  return {words[0], words[1], words[2]};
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
  writes_.push_back(values.data);
  return values;
}

void Call::onlyReads() {
  reads_.push_back(writes_.back());
  writes_.pop_back();
}

int Call::itemsIn(const char* name, size_t length, size_t size) const {
  constexpr size_t kMostItems = size_t{1} << 24;
  if (length == 0 || length % size != 0 || length / size > kMostItems) {
    refuse(name, "a multiple of " + std::to_string(size) + " values, but got " + std::to_string(length));
  }
  return static_cast<int>(length / size);
}

void Call::checkApart(const char* name, Floats output, Floats input) const {
  const std::less<> before;
  if (before(output.data, input.data + input.size) && before(input.data, output.data + output.size)) {
    refuse(name, "an array that does not overlap the call's other arrays");
  }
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
  auto task = std::make_unique<CallTask>();
  task->work = std::move(work);
  Reply& reply = *task->reply;
  napi_value promise = nullptr;
  NAPI_THROW_IF_FAILED(env_, napi_create_promise(env_, &reply.deferred, &promise), Napi::Value());
  for (Pin& pin : pins_) pin.hold(env_);
  reply.pins = std::move(pins_);
  reply.dispatcher = dispatcher_;
  task->held = std::move(held_);
  task->reads = std::move(reads_);
  task->writes = std::move(writes_);
  task->pace = pace_;
  task->mailbox = Mailbox::of(env_);
  task->mailbox->expect(env_);
  dispatcher_->post(std::move(task));
  return {env_, promise};
}

}  // namespace sf
