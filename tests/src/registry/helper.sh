#!/bin/sh
# Run through a link, beside which the test keeps its script.
echo "$* $(cat)" >>"${0%/*}/runs"
exec sh "${0%/*}/script"
