// The two hash tables of the automaton. Both are flat, as a new state must cost well under a microsecond.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace structgen {

inline uint64_t mix(uint64_t hash, uint32_t high, uint32_t low) {
    hash = (hash ^ (uint64_t{high} << 32 | low)) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

template <class T>
size_t bytes_of(const std::vector<T>& vector) {
    return vector.capacity() * sizeof(T);
}

// Numbers sets of values in the order in which they are first seen. The empty set is number 0.
template <class T>
class Interner {
public:
    uint32_t size() const { return static_cast<uint32_t>(starts_.size() - 1); }
    size_t bytes() const { return bytes_of(values_) + bytes_of(starts_) + bytes_of(slots_); }

    // Valid until the next call of `intern`.
    std::span<const T> operator[](uint32_t id) const {
        return {values_.data() + starts_[id], values_.data() + starts_[id + 1]};
    }

    // Sorts `set` and removes its repeats on the way.
    uint32_t intern(std::vector<T>& set) {
        if (set.empty()) return 0;
        if (!std::ranges::is_sorted(set)) std::sort(set.begin(), set.end());
        set.erase(std::unique(set.begin(), set.end()), set.end());
        uint64_t full_hash = 0;
        for (const T& value : set) full_hash = value.hash(full_hash);
        const auto hash = static_cast<uint32_t>(full_hash);
        if (2 * size() > slots_.size()) grow();
        size_t index = hash & (slots_.size() - 1);
        for (; slots_[index].id; index = (index + 1) & (slots_.size() - 1))
            if (slots_[index].hash == hash && std::ranges::equal((*this)[slots_[index].id], set))
                return slots_[index].id;
        values_.insert(values_.end(), set.begin(), set.end());
        starts_.push_back(values_.size());
        slots_[index] = {hash, size() - 1};
        return size() - 1;
    }

private:
    struct Entry {
        uint32_t hash = 0, id = 0;
    };

    void grow() {
        std::vector<Entry> slots(4 * slots_.size());
        for (const Entry& entry : slots_) {
            if (!entry.id) continue;
            size_t index = entry.hash & (slots.size() - 1);
            while (slots[index].id) index = (index + 1) & (slots.size() - 1);
            slots[index] = entry;
        }
        slots_ = std::move(slots);
    }

    std::vector<T> values_;
    std::vector<size_t> starts_{0, 0};
    std::vector<Entry> slots_ = std::vector<Entry>(256);
};

// A map to numbers that is emptied in constant time.
template <class Key>
class ScratchMap {
public:
    size_t bytes() const { return bytes_of(slots_); }

    void clear() {
        ++generation_;
        size_ = 0;
    }

    // The number stored for `key`, which is `value` if the key is new, and whether it is.
    std::pair<uint32_t, bool> insert(const Key& key, uint32_t value = 0) {
        if (2 * size_ >= slots_.size()) grow();
        Entry& entry = find(slots_, key);
        if (entry.generation == generation_) return {entry.value, false};
        entry = {key, value, generation_};
        ++size_;
        return {value, true};
    }

private:
    struct Entry {
        Key key{};
        uint32_t value = 0;
        uint64_t generation = 0;
    };

    Entry& find(std::vector<Entry>& slots, const Key& key) const {
        size_t index = key.hash(0) & (slots.size() - 1);
        while (slots[index].generation == generation_ && slots[index].key != key)
            index = (index + 1) & (slots.size() - 1);
        return slots[index];
    }

    void grow() {
        std::vector<Entry> slots(2 * slots_.size());
        for (const Entry& entry : slots_)
            if (entry.generation == generation_) find(slots, entry.key) = entry;
        slots_ = std::move(slots);
    }

    std::vector<Entry> slots_ = std::vector<Entry>(64);
    uint64_t generation_ = 1;
    size_t size_ = 0;
};

}  // namespace structgen
