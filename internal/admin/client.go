package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// Client is the address of an API, and the token to call it with.
type Client struct {
	// URL is the listener's, such as http://127.0.0.1:8090.
	URL, Token string
}

// replyTime is how long a client waits for a reply to begin, once all of the request is sent.
// uploadReplyTime is the same for an import or a restore.
const (
	replyTime       = 5 * time.Minute
	uploadReplyTime = 2 * time.Hour
)

var httpClient, uploadClient = newHTTPClient(replyTime), newHTTPClient(uploadReplyTime)

func newHTTPClient(wait time.Duration) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = wait
	// Redirects are not followed: the API makes none, and a body may hold a key.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Call makes the operation's call. A refusal is a [*Problem]. If a change was
// sent and no whole reply came back, the error says that it may have been applied.
func (o Operation[Params, Body, Reply]) Call(ctx context.Context, client Client, params Params, body Body) (reply Reply, err error) {
	request, err := o.newRequest(ctx, client, params, body)
	if err != nil {
		return reply, err
	}
	changes := o.writes() && !request.URL.Query().Has("dry_run")
	sender := httpClient
	if _, isUpload := any(body).(io.Reader); isUpload {
		sender, request = uploadClient, askForProgress(request)
	}
	response, err := send(sender, request, changes)
	if err != nil {
		return reply, err
	}
	if download, isFile := any(&reply).(*Download); isFile {
		*download = downloadOf(response.Body)
		return reply, nil
	}

	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&reply)
	switch {
	case err == nil:
		return reply, nil
	case changes:
		return reply, fmt.Errorf("cannot read the answer; %s (%w)", mayHaveBeenApplied, err)
	}
	return reply, fmt.Errorf("cannot read the answer; is that Tollgate's admin port? (%w)", err)
}

func (o Operation[Params, Body, Reply]) newRequest(ctx context.Context, client Client, params Params, body Body) (*http.Request, error) {
	method, route := o.methodAndPath()
	path, query, header := encodeParams(route, params)
	header.Set("Authorization", "Bearer "+client.Token)
	header.Set("User-Agent", commandAgent)

	var content io.Reader
	switch body := any(body).(type) {
	case None:
	case io.Reader:
		content = body
		header.Set("Content-Type", o.MediaType)
	default:
		text, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(text)
		header.Set("Content-Type", "application/json")
	}

	request, err := http.NewRequestWithContext(ctx, method, client.URL+Prefix+path+"?"+query.Encode(), content)
	if err != nil {
		return nil, errors.New("the admin address is not a host and port, or a URL")
	}
	request.Header = header
	return request, nil
}

// send returns the response to a request that succeeds. changes says whether the request may change something.
func send(sender *http.Client, request *http.Request, changes bool) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := sender.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	host := request.URL.Host
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, which may have a searched key in it
	}
	mayHaveChanged := changes && connected.Load()
	switch {
	case err != nil && mayHaveChanged:
		return nil, fmt.Errorf("no answer from Tollgate at %s; %s (%w)", host, mayHaveBeenApplied, err)
	case err != nil:
		return nil, fmt.Errorf("no answer from Tollgate at %s; is it running, and is --admin-addr right? (%w)", host, err)
	case response.StatusCode/100 == 2:
		return response, nil
	}

	defer func() { _ = response.Body.Close() }()
	var problem Problem
	err = json.NewDecoder(response.Body).Decode(&problem)
	switch {
	case err == nil && problem.Detail != "":
		return nil, &problem
	case changes && response.StatusCode >= http.StatusInternalServerError: // as from a proxy that gave up waiting
		return nil, fmt.Errorf("%s answered with status %d; %s", host, response.StatusCode, mayHaveBeenApplied)
	}
	return nil, fmt.Errorf("%s answered with status %d; is that Tollgate's admin port?", host, response.StatusCode)
}

func downloadOf(body io.ReadCloser) Download {
	return func(to io.Writer) error {
		defer func() { _ = body.Close() }()
		if _, err := io.Copy(to, body); err != nil {
			return fmt.Errorf("the download was cut short: %w", err)
		}
		return nil
	}
}
