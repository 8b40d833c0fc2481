# Bash completion for rowfence. It asks --help, so it always fits the installed release.
# shellcheck shell=bash

_rowfence_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

_rowfence() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command='' operands='' i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) operands=$((i + 1)) && break ;;
        -c | --config) i=$((i + 1)) ;;
        [a-z]*) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done

    if [[ $operands ]]; then
        if [[ $command == run && $operands == "$COMP_CWORD" ]]; then
            _rowfence_offer -c -- "$word"
        fi
    elif [[ $previous == -c || $previous == --config ]]; then
        return
    elif [[ -z $command && $word == -* ]]; then
        _rowfence_offer -W '--config --help --version' -- "$word"
    elif [[ -z $command || $command == help ]]; then
        _rowfence_offer -W "$("$program" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')" -- "$word"
    elif [[ $word == -* ]]; then
        _rowfence_offer -W "$("$program" "$command" --help 2>/dev/null |
            sed -nE '/^Options:/,$s/^ +(-., )?(--[a-z-]+).*/\2/p')" -- "$word"
    fi
}

# Where nothing is offered, bash completes file names.
complete -o default -F _rowfence rowfence
