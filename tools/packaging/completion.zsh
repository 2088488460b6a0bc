#compdef zeprof
# Commands, options and their choices are read from --help, so they cannot go stale.

local zeprof=$words[1] command=record end=${words[(i)--]} option=${words[CURRENT - 1]}
local -a found

if ((end < CURRENT)); then
    shift $end words
    ((CURRENT -= end))
    _normal
    return
fi
[[ $words[2] == -* ]] || command=$words[2]
compset -P '--*=' && option=${IPREFIX%=}

if ((CURRENT == 2)) && [[ $words[CURRENT] != -* ]]; then
    found=(${(f)"$($zeprof --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\) \+/\1:/p')"})
    _describe command found
elif [[ $PREFIX == -* ]]; then
    found=(${(f)"$($zeprof $command --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\)[^ ]* */\2:/p')"})
    _describe option found
else
    [[ $option != --[a-z]* ]] || found=(${(s:|:)"$($zeprof $command --help 2>/dev/null |
        sed -n "s/^  \(-., \)\?${option//[^a-z-]/}=\([a-z]\+|[a-z|]\+\).*/\2/p")"})
    if (($#found)); then compadd -a found; else _files; fi
fi
