#!/bin/sh
# Stands in for Google's `android` command, by asking the simulated device.
set -eu
ask() { adb -L "$ADB_SERVER_SOCKET" -s "$SIMULATED_SERIAL" exec-out "$@"; }
case "$*" in
  "layout --device=$SIMULATED_SERIAL") ask cli layout ;;
  "screen capture --output="*" --annotate --device=$SIMULATED_SERIAL") ask screencap -p >"${3#--output=}" ;;
  "screen resolve --screenshot="*" --string="*) test -s "${3#--screenshot=}" && ask cli resolve "${4#--string=}" ;;
  *) echo "unknown arguments: $*" >&2 && exit 2 ;;
esac
