#include "cursor.hpp"

#include "completion.hpp"

namespace structgen {

namespace {
// A long text gets this much more work for each byte, which is ample unless the work per byte grows.
constexpr uint64_t kStepsPerByte = 2000;
constexpr size_t kBytesBetweenChecks = 1024;
}  // namespace

Binding::Binding(std::shared_ptr<const Program> program, std::shared_ptr<const Vocabulary> vocabulary,
                 size_t cache_bytes)
    : program(std::move(program)),
      vocabulary(std::move(vocabulary)),
      terminals(*this->program, *this->vocabulary),
      cache_bytes(cache_bytes) {
    renew_cache();
}

void Binding::renew_cache() {
    cache = std::make_shared<Cache>(*program, *vocabulary, cache_bytes);
}

Cursor::Cursor(std::shared_ptr<Binding> binding) : binding_(std::move(binding)) {
    reset();
}

void Cursor::reset() {
    Automaton& automaton = binding_->cache->automaton;
    automaton.budget().renew();
    place_ = {binding_->cache, automaton.start()};
    history_.clear();
    text_.clear();
    first_cached_step_ = 0;
    masked_step_.reset();
}

void Cursor::move_if_full(Place& place) const {
    if (place.cache->bytes() <= place.cache->capacity) return;
    if (binding_->cache->bytes() > binding_->cache->capacity) binding_->renew_cache();
    Cache& fresh = *binding_->cache;
    const size_t before = fresh.bytes();
    fresh.automaton.budget().renew();
    const State state = fresh.automaton.import(place.cache->automaton, place.state);
    // A state with a very deep stack would otherwise have to move again at once.
    fresh.capacity = std::max(fresh.capacity, 4 * (fresh.bytes() - before));
    fresh.automaton.budget() = place.cache->automaton.budget();
    place = {binding_->cache, state};
}

void Cursor::move_to(Place place) {
    if (place.cache != place_.cache) first_cached_step_ = history_.size();
    place_ = std::move(place);
}

Automaton& Cursor::prepare() {
    if (place_.cache->bytes() > place_.cache->capacity) {
        Place place = place_;
        move_if_full(place);
        move_to(std::move(place));
    }
    place_.cache->automaton.budget().renew();
    return place_.cache->automaton;
}

void Cursor::fill_mask(std::span<uint32_t> out) {
    const Vocabulary& vocabulary = *binding_->vocabulary;
    if (out.size() < vocabulary.words())
        throw OptionError("a mask for " + std::to_string(vocabulary.size()) + " tokens needs " +
                          std::to_string(vocabulary.words()) + " words, but the array has " +
                          std::to_string(out.size()) +
                          "; make it with np.zeros((len(vocabulary) + 31) // 32, np.int32)");
    const Automaton& automaton = prepare();
    place_.cache->masks.fill(place_.state, out.data());
    masked_step_ = history_.size();
    std::ranges::fill(out.subspan(vocabulary.words()), 0);
    binding_->terminals.remove_named(out.data());
    if (automaton.expects_terminal(place_.state)) {
        for (const Item& item : automaton.items(place_.state)) {
            const Instruction& instruction = automaton.program().at(item.address);
            if (instruction.op == Op::kToken)
                binding_->terminals.add_matching(instruction.operand, out.data());
        }
    }
    if (is_complete())
        for (const Token token : vocabulary.end_tokens()) flip(out.data(), token);
}

bool Cursor::accept(int64_t id) {
    const Vocabulary& vocabulary = *binding_->vocabulary;
    const Terminals& terminals = binding_->terminals;
    const Token token = vocabulary.checked(id);
    Automaton& automaton = prepare();
    State next = kDead;
    if (vocabulary.is_text(token) && !terminals.is_named(token)) {
        next = place_.state;
        for (const char byte : vocabulary.piece(token)) next = automaton.step(next, byte);
    } else if (vocabulary.is_end(token) && is_complete()) {
        next = automaton.finished();
    }
    if (automaton.expects_terminal(place_.state)) {
        const auto matches = [&](uint32_t terminal) { return terminals.matches(terminal, token); };
        next = automaton.step_terminals(place_.state, matches, next);
    }
    if (next == kDead) return false;
    if (masked_step_ == history_.size()) place_.cache->masks.anticipate(next);
    history_.push_back({place_.state, token, text_.size()});
    place_.state = next;
    return true;
}

size_t Cursor::read(Place& place, std::string_view bytes) const {
    for (size_t index = 0; index < bytes.size(); ++index) {
        if (index % kBytesBetweenChecks == kBytesBetweenChecks - 1) {
            move_if_full(place);
            place.cache->automaton.budget().grant(kStepsPerByte * kBytesBetweenChecks);
        }
        place.state = place.cache->automaton.step(place.state, bytes[index]);
        if (place.state == kDead) return index;
    }
    return bytes.size();
}

bool Cursor::accept_bytes(std::string_view bytes) {
    prepare();
    Place place = place_;
    if (read(place, bytes) < bytes.size()) return false;
    history_.push_back({place_.state, kBytes, text_.size()});
    text_ += bytes;
    move_to(std::move(place));
    return true;
}

size_t Cursor::fitting(std::string_view bytes) {
    prepare();
    Place place = place_;
    return read(place, bytes);
}

void Cursor::rollback(int64_t steps) {
    if (steps < 0 || static_cast<uint64_t>(steps) > history_.size())
        throw OptionError("cannot roll back " + std::to_string(steps) + " tokens; pass a number from 0 to " +
                          std::to_string(history_.size()) + ", the tokens accepted so far");
    if (steps == 0) return;
    const size_t kept = history_.size() - static_cast<size_t>(steps);
    if (kept >= first_cached_step_) {
        place_.state = history_[kept].before;
        text_.resize(history_[kept].text_start);
        history_.resize(kept);
        return;
    }
    Cursor replay(binding_);
    for (size_t index = 0; index < kept; ++index) {
        const size_t start = history_[index].text_start;
        if (history_[index].token == kBytes)
            replay.accept_bytes(
                std::string_view(text_).substr(start, history_[index + 1].text_start - start));
        else
            replay.accept(history_[index].token);
    }
    place_ = std::move(replay.place_);
    history_ = std::move(replay.history_);
    text_ = std::move(replay.text_);
    first_cached_step_ = replay.first_cached_step_;
}

std::string Cursor::allowed_bytes() const {
    std::string bytes;
    place_.cache->automaton.alive(place_.state).for_each([&](uint8_t byte) {
        bytes += static_cast<char>(byte);
    });
    return bytes;
}

std::string Cursor::forced_bytes() {
    Automaton& automaton = prepare();
    std::string bytes;
    for (State state = place_.state; bytes.size() < kMostForcedBytes;
         state = automaton.step(state, bytes.back())) {
        const ByteSet alive = automaton.alive(state);
        if (automaton.is_complete(state) || automaton.expects_terminal(state) || alive.size() != 1) break;
        bytes += static_cast<char>(alive.lowest());
    }
    return bytes;
}

std::optional<std::string> Cursor::shortest_completion() {
    Automaton& automaton = prepare();
    return structgen::shortest_completion(automaton, place_.state);
}

Distance Cursor::distance_to_end() {
    Automaton& automaton = prepare();
    return structgen::distance_to_end(automaton, place_.state);
}

}  // namespace structgen
