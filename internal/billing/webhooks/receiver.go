package webhooks

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// minSecretBytes is the shortest secret that Standard Webhooks allows.
	minSecretBytes = 24
	// maxReplyBytes is the most that is read of a reply's headers, and of its body.
	maxReplyBytes = 64 << 10
)

// The errors of [NewReceiver]. Neither repeats the value at fault.
var (
	ErrBadURL    = errors.New("it must be an https:// or http:// URL, with any special character in its password percent-encoded")
	ErrBadSecret = fmt.Errorf(`a secret is whsec_ and then at least %d bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`, minSecretBytes)
)

// busyStatuses are those of a receiver, or of a proxy before it, that can take no event at present.
var busyStatuses = []int{
	http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// Receiver is the endpoint that gets the webhooks. Nothing that it returns has
// any part of its URL or of a reply in it, since either may hold a token.
type Receiver struct {
	url *url.URL
	// id stands for the URL in the database. It is keyed by the secret, so that a password in the URL cannot be guessed from it.
	id     string
	signer *standardwebhooks.Webhook
	// transport is used with no http.Client, so no redirect is followed.
	transport *http.Transport
}

// NewReceiver checks a URL and a signing secret. It does not connect.
func NewReceiver(address, secret string) (*Receiver, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, ErrBadURL
	}
	isHTTP := parsed.Scheme == "https" || parsed.Scheme == "http"
	if !isHTTP || parsed.Hostname() == "" {
		return nil, ErrBadURL
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < minSecretBytes {
		return nil, ErrBadSecret
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return nil, ErrBadSecret
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxInFlight
	transport.MaxResponseHeaderBytes = maxReplyBytes
	transport.DisableCompression = true
	id := hmac.New(sha256.New, key)
	id.Write([]byte("receiver " + address))
	return &Receiver{url: parsed, id: hex.EncodeToString(id.Sum(nil)), signer: signer, transport: transport}, nil
}

// failure is why an attempt did not deliver its event.
type failure struct {
	reason string
	// unavailable is set if the receiver is down or overloaded. Otherwise it may object to this event alone.
	unavailable bool
	// retryAfter is how long the receiver asked to be left alone, or 0.
	retryAfter time.Duration
	// gone is set if it wants no more events.
	gone bool
}

// post makes one attempt, which lasts until ctx ends at most. It returns nil if the receiver took the event.
func (r *Receiver) post(ctx context.Context, id string, body []byte) *failure {
	request, err := r.newRequest(ctx, id, body)
	if err != nil {
		return &failure{reason: "the request could not be made"}
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return &failure{reason: describe(err), unavailable: true}
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // so that the connection can be used again

	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	refusal := &failure{
		reason:      strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(status))),
		unavailable: slices.Contains(busyStatuses, status), retryAfter: retryAfter(response.Header, time.Now()), gone: status == http.StatusGone,
	}
	switch {
	case status/100 == 3:
		refusal.reason += "; redirects are not followed"
	case refusal.gone:
		refusal.reason += "; nothing more is sent to this URL until a retry by hand"
	}
	return refusal
}

// newRequest returns a signed request. Its timestamp is the machine's time, which the receiver compares with its own.
func (r *Receiver) newRequest(ctx context.Context, id string, body []byte) (*http.Request, error) {
	now := time.Now()
	signature, err := r.signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Tollgate")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// describe says why a request got no reply. It does not quote the error, which
// may have the host's name in it, or whatever the other end sent.
func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name could not be resolved"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no reply in time"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the TLS certificate has expired, is for another name, or is from an unknown authority"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the receiver does not speak TLS"
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the connection was closed before a reply"
	}
	return "no valid HTTP reply"
}
