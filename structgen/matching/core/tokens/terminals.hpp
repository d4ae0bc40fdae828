// A program's token terminals, looked up in a vocabulary.
// As in llama.cpp, a token that any terminal names never matches as text.
#pragma once

#include "../program.hpp"
#include "vocabulary.hpp"

namespace structgen {

class Terminals {
public:
    Terminals(const Program& program, const Vocabulary& vocabulary);

    bool is_named(Token token) const { return !named_.empty() && contains(named_, token); }
    bool matches(uint32_t terminal, Token token) const;

    // Both change a mask of text tokens.
    void remove_named(uint32_t* mask) const;
    void add_matching(uint32_t terminal, uint32_t* mask) const;

private:
    std::vector<Terminal> terminals_;  // All by ids.
    TokenSet named_;
    TokenSet eligible_;  // Whole text and named control tokens: what a terminal can match at all.
};

}  // namespace structgen
