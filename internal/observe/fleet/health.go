package fleet

import "time"

// Health is how one replica is doing. Replicas exchange it as JSON, so its field names are a stored format.
type Health struct {
	Replica         string         `json:"replica" doc:"Its host name."`
	Address         string         `json:"address" doc:"Its --grpc-addr, which tells apart the replicas of one host."`
	Version         string         `json:"version" doc:"The version of Tollgate."`
	StartedAt       time.Time      `json:"started_at"`
	ShadowMode      bool           `json:"shadow_mode"`
	Store           StoreStatus    `json:"store"`
	Database        DatabaseStatus `json:"database"`
	Rules           RulesStatus    `json:"rules"`
	AccountsCurrent bool           `json:"accounts_current" doc:"Whether the accounts are loaded and their changes arrive."`
}

// StoreStatus is how the store of usage is doing.
type StoreStatus struct {
	Kind      string `json:"kind" enum:"memory,redis"`
	Healthy   bool   `json:"healthy"`
	Error     string `json:"error,omitempty"`
	OnFailure string `json:"on_failure" enum:"local,allow,deny" doc:"How requests are decided without Redis."`
	Replicas  int    `json:"replicas" doc:"How many were last seen to share the store."`
}

// DatabaseStatus is how the database of the accounts is doing.
type DatabaseStatus struct {
	Kind    string `json:"kind" enum:"sqlite,postgres,none" doc:"With none, the only accounts are those in the rules."`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
}

// RulesStatus is which rules are in force.
type RulesStatus struct {
	Version  string    `json:"version"`
	LoadedAt time.Time `json:"loaded_at,omitzero"`
	Error    string    `json:"error,omitempty" doc:"Why the latest rules were refused, if they were."`
}
