# From the repository's root: docker build -f deploy/Dockerfile -t smelt .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Loading a GPU's driver takes a dynamic linker, which the image lacks. Without it the program is static.
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -tags nocuda -trimpath -ldflags='-s -w' -o /compile ./cmd/compile

FROM scratch
COPY --from=build /compile /compile
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/compile", "serve"]
CMD ["/mnt/models", "--listen=0.0.0.0:8080"]
