// The probability that a model goes on with some text, from as many of its tokens as were evaluated.
//
// A word counts in its usual tokens only. Punctuation has several spellings, by what comes after it: `"}` and
// `]}`, or `"}]` and `,`. All of those count that are not negligible.
#pragma once

#include "branch.hpp"

namespace structgen {

struct Estimate {
    double known = 0;
    // The probability of tokens that begin the text, but after which nothing has been evaluated.
    double open = 0;
    std::vector<Token> frontier{};  // The likeliest of those tokens.
    size_t read = 0;                // The bytes that they spell.
};

// The estimates of several texts, as columns.
struct Estimates {
    std::vector<double> known, open;
    std::vector<size_t> groups;  // Texts with the same frontier have the same number.
    std::vector<size_t> unread;  // The bytes after the frontier.
};

class Estimator {
public:
    // Gives the first of the tokens that the model would use for a chunk of text.
    using FirstToken = std::function<Token(std::string_view)>;

    Estimator(std::shared_ptr<const Vocabulary> vocabulary, FirstToken first_token)
        : vocabulary_(std::move(vocabulary)), first_token_(std::move(first_token)) {}

    // Of going on from `root` with `text` and then anything. A number has to end there.
    Estimate estimate(const Branch& root, std::string_view text, bool is_number);
    // The same for `lead` and then each text, which comes with whether it is a number.
    Estimates estimate_all(const Branch& root, std::string_view lead,
                           std::span<const std::pair<std::string_view, bool>> texts);

private:
    // Tokens that spell the first `size` bytes of the text: those of the way at `previous`, and `token`.
    struct Way {
        double probability;
        size_t size;
        const Branch* branch;  // Null if nothing has been evaluated after them.
        size_t previous = 0;
        Token token = 0;
    };

    const std::vector<Token>& first_tokens(std::string_view chunk);
    double mass_starting_with(const Branch& branch, std::string_view prefix) const;
    double ends_number(const Branch& branch) const;

    const std::shared_ptr<const Vocabulary> vocabulary_;
    const FirstToken first_token_;
    std::map<std::string, std::vector<Token>, std::less<>> first_tokens_;
};

}  // namespace structgen
