#include "terminals.hpp"

#include "../errors.hpp"

namespace structgen {

namespace {

Token look_up(const Vocabulary& vocabulary, const std::string& text) {
    for (Token token = 0; token < vocabulary.size(); ++token)
        if (vocabulary.piece(token) == text) return token;
    throw GrammarError("the grammar names the token " + text +
                       ", which this vocabulary does not have; put it in quotes to match it as text");
}

template <class Visit>
void for_each_id(const Terminal& terminal, Visit visit) {
    for (const auto& [first, last] : terminal.ids)
        for (Token token = first; token <= last; ++token) visit(token);
}

}  // namespace

Terminals::Terminals(const Program& program, const Vocabulary& vocabulary) : terminals_(program.terminals()) {
    if (terminals_.empty()) return;
    named_.resize(vocabulary.words());
    eligible_ = vocabulary.whole_text();
    std::map<std::string, Token> found;
    for (Terminal& terminal : terminals_) {
        if (!terminal.text.empty()) {
            const auto [entry, is_new] = found.try_emplace(terminal.text);
            if (is_new) entry->second = look_up(vocabulary, terminal.text);
            terminal.ids = {{entry->second, entry->second}};
        }
        for (const auto& [first, last] : terminal.ids)
            if (last >= vocabulary.size())
                throw GrammarError("the grammar names token " + std::to_string(last) +
                                   ", but the vocabulary has " + std::to_string(vocabulary.size()) +
                                   " tokens; use this model's own ids");
        bool can_match = terminal.negated;
        for_each_id(terminal, [&](Token token) {
            insert(named_, token);
            if (vocabulary.is_control(token) && !vocabulary.is_end(token)) insert(eligible_, token);
            can_match |= contains(eligible_, token);
        });
        if (!can_match)
            throw GrammarError("a token terminal " + terminal.text + (terminal.text.empty() ? "" : " ") +
                               "names only end tokens or parts of characters, which it can never match; "
                               "remove it, as an end token follows every complete text anyway");
    }
}

bool Terminals::matches(uint32_t terminal, Token token) const {
    const auto holds = [&](const Range& range) { return range.first <= token && token <= range.second; };
    return contains(eligible_, token) &&
           std::ranges::any_of(terminals_[terminal].ids, holds) != terminals_[terminal].negated;
}

void Terminals::remove_named(uint32_t* mask) const {
    for (size_t word = 0; word < named_.size(); ++word) mask[word] &= ~named_[word];
}

void Terminals::add_matching(uint32_t terminal, uint32_t* mask) const {
    TokenSet listed(eligible_.size());
    for_each_id(terminals_[terminal], [&](Token token) { insert(listed, token); });
    const uint32_t inversion = terminals_[terminal].negated ? ~uint32_t{0} : 0;
    for (size_t word = 0; word < listed.size(); ++word)
        mask[word] |= eligible_[word] & (listed[word] ^ inversion);
}

}  // namespace structgen
