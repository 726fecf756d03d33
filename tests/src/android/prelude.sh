# shellcheck shell=ksh
# Runs the device command in $1. Android's own programs are functions that ask the simulation, over the
# socket that arrives as standard input. The shell is restricted, and PATH holds only filters.
exec 3<&0 </dev/null
function ask {
  typeset code length output
  print -rN -- "$#" "$@" >&3
  read -r code length <&3 || return 1
  ((length)) && IFS= read -rN "$length" output <&3
  print -rn -- "$output"
  return "$code"
}
# The socket takes one program at a time, so a pause lasts until those in the background have ended.
function sleep { wait; : & }
for program in $PROGRAMS; do
  eval "function $program { ask $program \"\$@\"; }"
done
# The simulation needs to know which file is run.
function app_process { ask app_process "$CLASSPATH" "$@"; }
eval "$1"
