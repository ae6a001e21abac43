module github.com/hubward/hubward/e2e

go 1.26.3

require github.com/hubward/hubward v0.0.0

replace github.com/hubward/hubward => ../
