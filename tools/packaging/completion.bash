# shellcheck shell=bash
# Completion for zeprof. Commands, options and their choices are read from --help, so they cannot go stale.

_zeprof() {
    local zeprof=$1 current=$2 option=$3 command=record words=() word
    if [[ $current == = ]]; then
        current=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0 # the program's own words: bash completes file names
    done
    [[ ${COMP_WORDS[1]} == -* ]] || command=${COMP_WORDS[1]}

    if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then
        mapfile -t words < <("$zeprof" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\) .*/\1/p')
    elif [[ $current == -* ]]; then
        mapfile -t words < <("$zeprof" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')
    elif [[ $option =~ ^--[a-z-]+$ ]]; then
        mapfile -t words < <("$zeprof" "$command" --help 2>/dev/null |
            sed -n "s/^  \(-., \)\?$option=\([a-z]\+|[a-z|]\+\).*/\2/p" | tr '|' '\n')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words[*]}" -- "$current")
}

complete -o default -F _zeprof zeprof
