// Mesa's software driver cuts a thread's loops short after 65,535 turns in all, and then runs each once.
// `unknown` is any number that the compiler cannot work out.
bool @_loops_ran(uint unknown) {
    uint turns = 0u;
    while (turns < 3u + (unknown & 1u)) turns++;
    return turns >= 3u;
}
