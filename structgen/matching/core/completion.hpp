// The fewest bytes that complete a text.
#pragma once

#include "automaton.hpp"

namespace structgen {

// Nothing, if the state is dead or every way to the end leads through a token terminal.
std::optional<std::string> shortest_completion(Automaton& automaton, State state);
// The length of that completion, in a program that has no token terminals.
Distance distance_to_end(Automaton& automaton, State state);

}  // namespace structgen
