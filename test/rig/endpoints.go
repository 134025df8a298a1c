package rig

// Endpoints starts, by name, each kind of single address at which one script
// cannot use keys of several hash tags. Each function returns that address.
var Endpoints = map[string]func(T) string{
	"twemproxy":                  func(t T) string { return StartTwemproxy(t, ShardingOptions{}).Addr },
	"twemproxy with hash tags":   func(t T) string { return StartTwemproxy(t, ShardingOptions{HashTags: true}).Addr },
	"Envoy proxy":                func(t T) string { return StartEnvoyRedisProxy(t, ShardingOptions{}).Addr },
	"Envoy proxy with hash tags": func(t T) string { return StartEnvoyRedisProxy(t, ShardingOptions{HashTags: true}).Addr },
	"one-node cluster":           func(t T) string { return StartOneNodeCluster(t).Addr },
}
