#include "binding/mailbox.h"

#include "binding/handle.h"
#include "core/failure.h"

namespace sf {

Napi::Error errorOf(Napi::Env env, const std::exception_ptr& exception) {
  const Failure failure = failureOf(exception);
  Napi::Error error = Napi::Error::New(env, failure.message);
  error.Set("code", failure.code);
  return error;
}

void Mailbox::install(Napi::Env env) {
  const auto mailbox = std::make_shared<Mailbox>();
  NAPI_THROW_IF_FAILED_VOID(
      env, napi_create_threadsafe_function(env, nullptr, nullptr, Napi::String::New(env, "sparse-frame"), 0,
                                           1, nullptr, nullptr, mailbox.get(), deliver, &mailbox->function_));
  napi_unref_threadsafe_function(env, mailbox->function_);
  env.SetInstanceData(new std::shared_ptr<Mailbox>(mailbox));
  // Hooks run last to first, so this one precedes the end of the function above.
  env.AddCleanupHook([mailbox] { mailbox->close(); });
}

void Mailbox::expect(napi_env env) {
  if (undelivered_++ == 0) napi_ref_threadsafe_function(env, function_);
  const std::lock_guard lock(mutex_);
  ++running_;
}

void Mailbox::send(std::unique_ptr<Reply> reply) {
  const std::lock_guard lock(mutex_);
  if (!closing_) napi_call_threadsafe_function(function_, reply.release(), napi_tsfn_nonblocking);
  if (--running_ == 0) idle_.notify_all();
}

// A worker's memory goes with it, so it must outlast the kernels that are using it.
void Mailbox::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  idle_.wait(lock, [this] { return running_ == 0; });
}

void Mailbox::deliver(napi_env env, napi_value /*callback*/, void* context, void* data) {
  const std::unique_ptr<Reply> reply(static_cast<Reply*>(data));
  if (env != nullptr) {
    auto* mailbox = static_cast<Mailbox*>(context);
    if (--mailbox->undelivered_ == 0) napi_unref_threadsafe_function(env, mailbox->function_);
    for (Pin& pin : reply->pins) pin.release(env);
    try {
      if (reply->error) {
        napi_reject_deferred(env, reply->deferred, errorOf(env, reply->error).Value());
      } else if (reply->created) {
        napi_resolve_deferred(env, reply->deferred,
                              Handle::wrap(env, std::move(reply->created), *reply->dispatcher));
      } else {
        napi_resolve_deferred(env, reply->deferred, Napi::Env(env).Undefined());
      }
    } catch (const Napi::Error&) {  // NOLINT(bugprone-empty-catch): the thread is being terminated
    }
  }
  releaseOn(*reply->dispatcher, std::move(reply->created));
}

}  // namespace sf
