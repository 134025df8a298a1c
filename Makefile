# Each target installs what it needs into .tools/, unless it is on PATH.
export PATH := $(PATH):$(CURDIR)/.tools/bin
INSTALL := scripts/install-tool

.PHONY: build demo test test-browser test-versions test-redis-6 test-upgrade lint bench fuzz

# Without cgo, as in the image.
build:
	CGO_ENABLED=0 go build -o bin/tollgate ./cmd/tollgate

# Built and then run, because go run would not pass a SIGTERM on.
demo:
	@$(INSTALL) envoy redis-server curl
	@go build -o bin/demo ./test/demo
	@bin/demo

# One package at a time, because each starts servers of its own.
test:
	@$(INSTALL) envoy redis-server postgres pgbouncer nutcracker curl prometheus promtool helm
	go test -race -count=1 -p 1 ./...
	CGO_ENABLED=0 go test -race=false -count=1 ./internal/tuning
	GOFLAGS= CGO_ENABLED=0 go test -count=1 -run TwentyThousand ./test/faults

# The dashboard, in headless Chromium. SCREENSHOTS may name a folder for a picture of each page.
test-browser:
	@$(INSTALL) envoy redis-server curl chromedriver
	go test -race -count=1 -tags browser ./test/browser

# The other servers that Tollgate supports. make test has tried the proxies.
test-versions:
	@$(INSTALL) envoy-1.36 redis-server postgres redis-8 valkey-server
	REDIS_SERVER=redis-8 go test -count=1 -skip 'Endpoints/proxy' ./pkg/ratelimit/redisstore
	REDIS_SERVER=valkey-server go test -count=1 -skip 'Endpoints/proxy' ./pkg/ratelimit/redisstore
	ENVOY=envoy-1.36 go test -count=1 -run 'EveryEndpoint/Envoy' ./test/faults
	ENVOY=envoy-1.36 go test -count=1 -run Envoy ./test/...

# The oldest Redis that Tollgate supports. It can be fetched only on Debian.
test-redis-6:
	@$(INSTALL) redis-6
	REDIS_SERVER=redis-6 go test -count=1 -skip 'Endpoints/proxy' ./pkg/ratelimit/redisstore
	REDIS_SERVER=redis-6 go test -count=1 -run 'EveryEndpoint/(plain|cluster)' ./test/faults

# A rolling upgrade from the last release of format 1, which is built from the git history.
test-upgrade:
	@$(INSTALL) redis-server
	go test -race -count=1 -tags upgrade ./test/upgrade

lint:
	@$(INSTALL) golangci-lint docker-compose actionlint
	@unformatted=$$(gofmt -l cmd internal pkg test) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags browser,upgrade ./...
	go mod tidy -diff
	env golangci-lint run
	env docker-compose config --quiet
	env actionlint

# PEER may name a binary of envoyproxy/ratelimit, and BEFORE another build of Tollgate. BENCH takes flags; try BENCH=-help.
bench:
	@$(INSTALL) envoy redis-server
	CGO_ENABLED=0 go build -o bin/bench ./test/bench
	CGO_ENABLED=0 exec bin/bench $(BENCH)

FUZZTIME ?= 2m
fuzz:
	go test -run '^$$' -fuzz FuzzDecode -fuzztime $(FUZZTIME) ./internal/rls
	go test -run '^$$' -fuzz FuzzLoad -fuzztime $(FUZZTIME) ./pkg/descriptors
