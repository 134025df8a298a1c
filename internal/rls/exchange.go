package rls

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// exchange is one call. Its request and its decision lend their memory to the next.
type exchange struct {
	request  descriptors.Request
	decision Decision
	reply    []byte
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

//nolint:revive // grpc.MethodHandler has the context second
func (s *Service) handle(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	x := exchanges.Get().(*exchange)
	if err := decode(x); err != nil {
		return nil, err
	}
	if err := s.answer(ctx, x); err != nil {
		return nil, grpcstatus.FromContextError(err).Err()
	}
	reply := mem.BufferSlice{mem.SliceBuffer(x.reply)}
	// A store that gave no answer may yet send the charges.
	if !x.decision.Degraded {
		exchanges.Put(x)
	}
	return reply, nil
}

func (s *Service) answer(ctx context.Context, x *exchange) error {
	if err := s.decide(ctx, &x.request, &x.decision); err != nil {
		return err
	}
	x.reply = x.decision.appendReply(make([]byte, 0, 128), s.LimitHeaders)
	return nil
}

// codec handles exchanges and their replies, and leaves health and reflection to the standard one.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	x, ok := v.(*exchange)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	message := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer message.Free()
	return decodeRequest(message.ReadOnlyData(), &x.request)
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if reply, ok := v.(mem.BufferSlice); ok {
		return reply, nil
	}
	return c.CodecV2.Marshal(v)
}
