%% Prints its pid, and spends the given number of rounds in main > outer > inner.
-module(busy).
-export([main/1]).

inner(0, Sum) -> Sum;
inner(Count, Sum) -> inner(Count - 1, (Sum * 31 + Count) rem 1000003).

outer(0, Total) -> Total;
outer(Rounds, Total) -> outer(Rounds - 1, Total + inner(50000, 0)).

main([Rounds]) ->
    io:format("~s~n", [os:getpid()]),
    outer(list_to_integer(Rounds), 0),
    halt().
