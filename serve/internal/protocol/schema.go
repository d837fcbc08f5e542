package protocol

import (
	_ "embed"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

//go:generate protoc --descriptor_set_out=inference.binpb inference.proto
//go:embed inference.binpb
var descriptors []byte

// Schema is inference.proto. It stays out of protobuf's global registry, where it would collide
// with the stubs of any Triton or KServe client in the same program.
var Schema = sync.OnceValue(func() *protoregistry.Files {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(descriptors, &set); err != nil {
		panic(err)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		panic(err)
	}
	return files
})

// Service describes the gRPC methods.
func Service() protoreflect.ServiceDescriptor {
	file, _ := Schema().FindFileByPath("inference.proto")
	return file.Services().Get(0)
}
