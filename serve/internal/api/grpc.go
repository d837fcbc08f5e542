package api

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/smelt/smelt/serve/internal/protocol"
)

// grpcRoutes uses Connect, whose gRPC handlers are plain http.Handlers and so share a port with REST.
func (a *API) grpcRoutes() http.Handler {
	mux, service := http.NewServeMux(), protocol.Service()
	prefix := "/" + string(service.FullName()) + "/"
	common := connect.WithHandlerOptions(
		connect.WithCompression("deflate", func() connect.Decompressor { return new(inflater) }, func() connect.Compressor { return zlib.NewWriter(nil) }),
		connect.WithCompressMinBytes(math.MaxInt), // clients offer gzip unasked, and floats do not repay it
		connect.WithReadMaxBytes(smallBody),
	)
	for name, call := range map[protoreflect.Name]func(query) (object, error){
		"ServerLive": a.serverLive, "ServerReady": a.serverReady, "ServerMetadata": a.serverMetadata,
		"ModelReady": a.modelReadyOrUnknown, "ModelMetadata": a.modelMetadata, "RepositoryIndex": a.repositoryIndex,
	} {
		mux.Handle(prefix+string(name), smallCall(prefix+string(name), service.Methods().ByName(name), call, common))
	}
	infer := connect.NewUnaryHandlerSimple(prefix+"ModelInfer", grpcInfer, common,
		connect.WithCodec(undecoded{}), connect.WithReadMaxBytes(int(min(a.MaxBody, math.MaxInt32))))
	mux.HandleFunc(prefix+"ModelInfer", func(w http.ResponseWriter, r *http.Request) {
		e := exchangeOf(r.Context())
		e.isInference, e.err = true, errUnread // until grpcInfer is reached
		infer.ServeHTTP(w, r)
	})

	reflector := grpcreflect.NewReflector(grpcreflect.NamerFunc(func() []string { return []string{string(service.FullName())} }),
		grpcreflect.WithDescriptorResolver(protocol.Schema()))
	mux.Handle(grpcreflect.NewHandlerV1(reflector, common))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, common))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeGRPCError(w, r, protocol.Errorf(http.StatusNotImplemented, "there is no method %.100q", r.URL.Path))
	})
	return http.MaxBytesHandler(mux, a.MaxBody+smallBody) // Connect reads on through a message that it refuses
}

var errUnread = protocol.Invalidf("the gRPC message was too large, too slow or cut off")

// modelReadyOrUnknown does not fail for an unknown model, since Triton's gRPC client would raise that.
func (a *API) modelReadyOrUnknown(q query) (object, error) {
	answer, _ := a.modelReady(q)
	return object{"ready": answer["ready"] == true}, nil
}

// smallCall passes messages to and from a call by way of JSON, so that they need no generated code.
func smallCall(path string, method protoreflect.MethodDescriptor, call func(query) (object, error), options connect.HandlerOption) http.Handler {
	convert := func(request, response *dynamicpb.Message) error {
		var q query
		if err := json.Unmarshal([]byte(protojson.Format(request)), &q); err != nil {
			return err
		}
		answer, err := call(q)
		if err != nil {
			return err
		}
		text, err := json.Marshal(answer)
		return errors.Join(err, protojson.Unmarshal(text, response))
	}
	handle := func(ctx context.Context, request *dynamicpb.Message) (*dynamicpb.Message, error) {
		response := dynamicpb.NewMessage(method.Output())
		if err := convert(request, response); err != nil {
			return nil, grpcError(ctx, err)
		}
		return response, nil
	}
	return connect.NewUnaryHandlerSimple(path, handle, options, connect.WithRequestInitializer(func(_ connect.Spec, request any) error {
		*request.(*dynamicpb.Message) = *dynamicpb.NewMessage(method.Input())
		return nil
	}))
}

func grpcInfer(ctx context.Context, message *[]byte) (*[]byte, error) {
	e := exchangeOf(ctx)
	e.err = nil
	if err := e.hold(int64(len(*message)) - e.holds); err != nil { // its true size, now that it is expanded
		return nil, grpcError(ctx, err)
	}
	request, err := protocol.ParseProto(*message, e.MaxBody)
	if err != nil {
		return nil, grpcError(ctx, err)
	}
	response, err := e.infer(ctx, request)
	if err != nil {
		return nil, grpcError(ctx, err)
	}
	return new(response.Proto()), nil
}

// undecoded is a codec that leaves messages as bytes, for package protocol.
type undecoded struct{}

func (undecoded) Name() string                        { return "proto" }
func (undecoded) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (undecoded) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = bytes.Clone(data) // Connect uses its buffer again
	return nil
}

// An inflater is a zlib reader in the form that Connect pools.
type inflater struct{ io.ReadCloser }

func (i *inflater) Reset(r io.Reader) (err error) {
	i.ReadCloser, err = zlib.NewReader(r)
	return err
}

var grpcCodes = map[int]connect.Code{
	http.StatusBadRequest:            connect.CodeInvalidArgument,
	http.StatusUnauthorized:          connect.CodeUnauthenticated,
	http.StatusNotFound:              connect.CodeNotFound,
	http.StatusRequestEntityTooLarge: connect.CodeResourceExhausted,
	http.StatusTooManyRequests:       connect.CodeUnavailable, // which gRPC's clients take as worth another try
	protocol.StatusClientLeft:        connect.CodeCanceled,
	http.StatusInternalServerError:   connect.CodeInternal,
	http.StatusNotImplemented:        connect.CodeUnimplemented,
	http.StatusServiceUnavailable:    connect.CodeUnavailable,
	http.StatusGatewayTimeout:        connect.CodeDeadlineExceeded,
}

func grpcError(ctx context.Context, err error) error {
	told := exchangeOf(ctx).fail(err)
	return connect.NewError(grpcCodes[told.Status], told)
}

func writeGRPCError(w http.ResponseWriter, r *http.Request, err error) {
	_ = connect.NewErrorWriter().Write(w, r, grpcError(r.Context(), err))
}
