// Package redisstore is a [ratelimit.Store] in Redis, which any number of processes can share.
//
// Make one with [New], pass it to [ratelimit.Allow], and end it with [Store.Close].
// It spends with an atomic script, on Redis's clock, and never charges a request
// twice. It works on a single Redis, with Sentinel, on Redis Cluster and behind a proxy.
// To keep limiting while Redis is down, wrap it in a [ratelimit.Fallback] and run a [Heartbeat].
//
// # The batcher
//
// A call is one Spend. It waits in a queue, which sends one round trip at a time. An idle
// queue sends a call at once, and the calls that arrive meanwhile share the next round
// trip. The calls that share one run of the script are a batch. Take a Redis that is
// 1 ms away, and a bucket that has 3 tokens:
//
//	0.0 ms  Call A arrives. The queue is idle, so A is sent by itself.
//	0.2 ms  Calls B, C and D arrive, and join the next round trip.
//	1.0 ms  A is admitted. B, C and D are sent as one batch.
//	        The script reads the key once and finds 2 tokens. It admits B and C,
//	        refuses D, and writes the key once.
//	2.0 ms  The reply holds only the value that the script found, and its time.
//	        Go repeats the three steps on that value to get each call's results.
//
// So the more calls there are, the less each costs Redis, and no call waits for a
// timer. A call goes through queue.go, roundtrip.go, send.go, pack.go, lua/ and batch.go.
// The script reads all keys of a batch with one MGET. The buckets, windows and quotas of one owner
// and scope share a key; see sharedvalue.go. Most calls take the fast path in fastpath.go.
// Where a script may not span hash tags, a round trip carries one batch for each tag.
// A call of Mark shares the round trip, but has a small script of its own; see marks.go.
//
// A caller that times out leaves its call behind. A call that is still in the queue is
// dropped, unless it is an undo or a cost that was already incurred. One that has been
// sent may be charged. The caller's [ratelimit.Unanswered] error later tells which.
//
// # The Cluster undo
//
// On Redis Cluster and behind a proxy, a script can use the keys of only one hash tag.
// A request with several tags is split into parts, which are sent at once. If any part
// is refused, the others are undone. Take a cost of 4 against a user's bucket of 10
// that refills 1 a second, and against a shared window that has 2 left:
//
//  1. The user's part fits, and is charged. The bucket's level goes from 0 to 4.
//  2. The shared part does not fit, and is not charged. So the request is refused.
//  3. The user's part is undone, 2 ms later. By then 0.002 has drained, so the undo
//     gives back 3.998. Giving back all 4 would also erase 0.002 of any cost that
//     another request has added in between.
//
// Between steps 1 and 3, another request sees 6 remaining and may be refused for it. If
// the undo fails, the 4 stay charged. Both can only admit less than the limit, never
// more. The code is in split.go.
package redisstore
