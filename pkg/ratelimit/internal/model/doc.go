// Package model defines the values that callers and stores exchange: limits,
// charges and results.
//
// Package ratelimit exports them under the same names. They are defined here so
// that package step, which ratelimit imports, can use them too. Each method of
// such a type is therefore public. What only the stores need is a function.
package model
