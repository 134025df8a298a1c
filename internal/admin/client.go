package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Client calls the API.
type Client struct {
	// URL is the listener's, such as http://127.0.0.1:8090.
	URL, Token string
}

// Call is one call. Its Path follows [Prefix], and is escaped already.
type Call struct {
	Method, Path string
	Query        url.Values
	Body         io.Reader
}

// JSONBody returns a body for one of the API's types.
func JSONBody[T any](value T) io.Reader {
	text, _ := json.Marshal(value) // they always marshal
	return bytes.NewReader(text)
}

var httpClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 5 * time.Minute
	// The API never redirects, and a body may hold a key.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}()

// Open returns the body of a call that succeeds. A refusal is a [*Problem].
func (c Client) Open(ctx context.Context, call Call) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, c.URL+Prefix+call.Path+"?"+call.Query.Encode(), call.Body)
	if err != nil {
		return nil, errors.New("the admin address is not a host and port, or a URL")
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := httpClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from Tollgate at %s; is it running, and is --admin-addr right? (%w)", request.URL.Host, failure.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	var problem Problem
	if err := json.NewDecoder(response.Body).Decode(&problem); err != nil || problem.Detail == "" {
		return nil, fmt.Errorf("%s answered with status %d; is that Tollgate's admin port?", request.URL.Host, response.StatusCode)
	}
	return nil, &problem
}

// Ask makes a call and decodes its answer.
func Ask[T any](ctx context.Context, c Client, call Call) (answer T, err error) {
	body, err := c.Open(ctx, call)
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("cannot read the answer; is that Tollgate's admin port? (%w)", err)
	}
	return answer, nil
}
