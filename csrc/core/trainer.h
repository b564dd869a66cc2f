// The training of one network, a slice of rows at a time. It can stop and resume after any slice.
#pragma once

#include "core/bounds.h"
#include "core/sinks.h"
#include "core/steps.h"
#include "core/stopping.h"
#include "core/window.h"

namespace relusieve {
namespace {

// An epoch runs over the training rows, then over the validation rows.
struct Cursor {
  long long steps_taken;
  int epoch, position;
  int batch_begin;
  int window_begin, window_end;
  float momentum_product;
};
static_assert(sizeof(Cursor) <= CURSOR_FLOATS * sizeof(float));

// On a GPU every thread of the block holds an identical Trainer. On a CPU the state may be a
// `Bundle` of networks, from `index` on.
template <class State>
class Trainer {
 public:
  INLINE Trainer(const Training& training, long long index, const State& state)
      : job(training),
        layout(training.model.layout),
        net(state),
        network(index),
        count(*entry(job.sample.count, index)),
        epoch_length(count + *entry(job.validation.count, index)),
        batches((count - 1) / job.batch_size + 1),
        learning_rate(*entry(job.learning_rate, index)),
        weight_decay(*entry(job.weight_decay, index)),
        l1(*entry(job.l1, index)) {}

  // Passes at most `slices` slices, and returns how many of them it did not need.
  INLINE int advance(int slices) {
    const double progress = *entry(job.progress, network);
    Cursor& saved = *reinterpret_cast<Cursor*>(net.scratch);
    if (progress == 1) return slices;
    if (progress == 0) {
      start();
    } else {
      at = saved;
    }
    for (; slices > 0 && at.epoch < job.epochs; --slices) pass_slice();
    if (at.epoch == job.epochs) finish(job, network, net, at.position > 0);
    sync();
    if (leader()) {
      saved = at;
      const double rows = double(at.epoch) * epoch_length + at.position;
      const double share = (rows + 1) / (double(job.epochs) * epoch_length + 2);
      for (int member = 0; member < net.members(); ++member)
        *entry(job.progress, network + member) = at.epoch == job.epochs ? 1 : share;
    }
    sync();
    return slices;
  }

 private:
  const Training& job;
  const Layout& layout;
  const State net;
  const long long network;
  const int count, epoch_length, batches;
  const float learning_rate, weight_decay, l1;
  Cursor at{0, 0, 0, 0, 0, 0, 1.f};

  static INLINE int lesser(int a, int b) { return a < b ? a : b; }
  INLINE bool learning() const { return at.position < count; }
  // A penalty moves even a silent unit's weights.
  INLINE bool penalised() const { return sums_gradients(layout) && l1 > 0.f; }
  INLINE bool sleeps() const { return net.may_sleep() && !penalised(); }

  INLINE void start() {
    begin(job, network, net);
    project(0.f, 1.f);  // v is 0, so D is 1
    // No unit has momentum yet, so each can sleep until it first fires.
    if (sleeps()) each(net.depth(), [&](int l) { net.awake(l) = 0; });
    look_ahead();
  }

  INLINE void pass_slice() {
    const bool trains = learning();
    const int batch_begin = at.batch_begin;
    const int end = trains ? lesser(batch_begin + job.batch_size, count) : epoch_length;
    const int rows = lesser(layout.slice, end - at.position);
    if (at.position + rows > at.window_end) move_window();
    const int first = at.position - at.window_begin;
    const int following = lesser(rows, at.window_end - at.position - rows);
    Upcoming upcoming = gather_slice(job, network, net, first, rows, following);
    forward(net, rows, trains);

    const Step step = step_after(net, at.steps_taken);
    const float scale = step.gradient_scale / float(end - batch_begin);
    score_rows(job, net, first, rows, scale);
    at.position += rows;
    if (trains) {
      const bool whole =
          !sums_gradients(layout) || (end - batch_begin <= layout.slice && !penalised());
      whole ? backward(rows, Descend(net, step), upcoming)
            : backward(rows, Accumulate{net.gradients()}, upcoming);
      if (at.position == end && penalised()) add_penalty(net, l1 * step.gradient_scale);
      if (at.position == end && !whole) descend_sums(net, step);
      if (at.position == end) end_step(step);
    }
    if (at.position == count || at.position == epoch_length) end_pass(trains);
  }

  INLINE void move_window() {
    const int first = learning() ? at.position : at.position - count;
    const int size = lesser(WINDOW, (learning() ? count : epoch_length) - at.position);
    fill_window(job, network, net, {learning(), at.epoch, first, size});
    at.window_begin = at.position, at.window_end = at.position + size;
  }

  INLINE void look_ahead() const {
    prepare_steps(job, net,
                  {at.steps_taken, 1ll * job.epochs * batches, at.momentum_product, learning_rate,
                   weight_decay});
  }

  template <class Sink>
  INLINE void backward(int rows, const Sink& sink, Upcoming& upcoming) const {
    backward_coefficients(net, passed_rows(rows), sink);
    backward_layers(net, rows, sink, upcoming);
  }

  INLINE void project(float reach, float epsilon) const {
    if (norm_of(job.bound) > 0)
      enforce(net, job.bound, entry(job.bound.radius, network), reach, epsilon);
  }

  INLINE void end_step(const Step& step) {
    if (step.keep < 1.f) decay_weights(net, step.keep);
    project(step.reach(), step.epsilon);
    at.momentum_product = step.momentum_product;
    at.batch_begin = at.position;
    ++at.steps_taken;
    if ((at.steps_taken & (STEPS_AHEAD - 1)) == 0) look_ahead();
    if (sleeps() && at.steps_taken % REVIEW == 0) review(net);
    if (at.steps_taken % PERIOD == 0) {
      float* moments = net.second_moments();
      each_pack(net.model.layout.plane, [&](int i) { pack(moments + i) *= PERIOD_DECAY; });
      sync();
    }
  }

  // A network that has diverged skips its remaining epochs.
  INLINE void end_pass(bool trained) {
    const Stretch pass{trained, at.epoch, 0, trained ? count : epoch_length - count};
    if (record_loss(job, network, net, pass)) {
      at.epoch = job.epochs;
    } else if (at.position == epoch_length) {
      const bool stops = job.patience && stops_early(job, network, net, at.epoch);
      at.epoch = stops ? job.epochs : at.epoch + 1;
      at.position = at.batch_begin = at.window_end = 0;
    }
  }
};

}  // namespace
}  // namespace relusieve
