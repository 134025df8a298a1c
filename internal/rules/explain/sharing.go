package explain

import "github.com/tollgate-rls/tollgate/pkg/descriptors"

// sharingSentences say who else spends a usage. There is none for one that is not shared.
var sharingSentences = map[descriptors.Sharing]string{
	descriptors.SharedByAccount: "All of the account's keys share this usage.",
	descriptors.SharedByTier:    "All of the tier's clients share this usage.",
	descriptors.SharedByRule:    "Every request that reaches this rule shares this usage, whoever sends it.",
	descriptors.SharedByValues:  "All the values that match a rule with share_threshold share this usage.",
	descriptors.SharedByNetwork: "All the addresses of its IPv6 network share this usage.",
}
