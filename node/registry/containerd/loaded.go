package containerd

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

// clockSlack covers the coarseness of a process's start time.
const clockSlack = 50 * time.Millisecond

// processRecord is what the agent stores on the node about containerd's process, which reads config_path
// only when it starts.
type processRecord struct {
	// Process reads hosts.toml files from Dir, or from nowhere known.
	Process string `json:"process,omitempty"`
	Dir     string `json:"dir,omitempty"`

	// Stopped is the process that was told to end at StoppedAt, until another
	// one serves.
	Stopped   string    `json:"stopped,omitempty"`
	StoppedAt time.Time `json:"stoppedAt,omitzero"`

	// RestartFailed is true once containerd has failed to come back from a restart, until it reads
	// hosts.toml or the node has no entry left.
	RestartFailed bool `json:"broke,omitempty"`
}

// loadRecord reads the record, and restores any lost copy. Without a record, the agent asks containerd.
func (e *Engine) loadRecord() error {
	if e.store == nil {
		e.store = host.NewRecord[processRecord](e.Root, "registries-containerd.json")
	}
	stored, found, err := e.store.Load()
	if err != nil {
		return err
	}
	if found {
		e.record = stored
	}
	return e.saveRecord(e.record)
}

// saveRecord keeps the old record if the new one cannot be saved.
func (e *Engine) saveRecord(next processRecord) error {
	if err := e.store.Save(next); err != nil {
		return err
	}
	e.record = next
	return nil
}

// findLoaded works out which folder the running process reads.
func (v *view) findLoaded(ctx context.Context) error {
	if v.loaded = v.record.Dir; v.process == nil || len(v.in.Entries) == 0 {
		return nil
	}
	// After an upgrade, the kubelet reports the new version a little later.
	process := v.process.ID + " " + v.in.Node.RuntimeVersion
	if process == v.record.Process {
		return nil
	}
	v.loaded = v.config.hostsDir()
	if info, err := v.Root.Stat(v.config.source.file); err == nil && info.ModTime().After(v.process.Started.Add(clockSlack)) {
		s, done := v.askStatus(ctx)
		if !done {
			return task.Errorf(reasons.Reloading, "asking containerd which config_path it runs with")
		}
		if !s.serving {
			return task.Errorf(reasons.ReloadFailed, "containerd is running, but does not answer on %s", v.socket().Path)
		}
		v.loaded = firstDir(s.configPath)
	}
	next := v.record
	next.Process, next.Dir = process, v.loaded
	return v.saveRecord(next)
}

// status is containerd's answer to the CRI's Status call. Only 1.x tells its
// config_path.
type status struct {
	serving    bool
	configPath string
}

func (v *view) socket() engine.Socket {
	return engine.Socket{Root: v.Root, Path: v.process.FlagOr(v.config.address, "address", "a")}
}

func (v *view) askStatus(ctx context.Context) (status, bool) {
	socket := v.socket()
	return v.status.Poll(ctx, v.process.ID+socket.Path, v.in.Wake, func(ctx context.Context) (status, time.Duration) {
		if s := fetchStatus(ctx, socket); s.serving {
			return s, 0
		}
		return status{}, 500 * time.Millisecond
	})
}

// fetchStatus makes the one gRPC call that the agent needs by hand, which keeps
// the libraries for it out of a program that runs on every node.
func fetchStatus(ctx context.Context, socket engine.Socket) status {
	// An uncompressed message of two bytes: StatusRequest{verbose: true}.
	message := []byte{0, 0, 0, 0, 2, 0x08, 0x01}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/runtime.v1.RuntimeService/Status", bytes.NewReader(message))
	if err != nil {
		return status{}
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	response, err := socket.Client(&protocols).Do(request)
	if err != nil {
		return status{}
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, 4<<20))
	if err != nil || response.Trailer.Get("Grpc-Status") != "0" || len(reply) < 5 {
		return status{}
	}
	var config struct{ Registry struct{ ConfigPath string } }
	// Field 2 of StatusResponse is the map info, whose pairs have fields 1 and 2.
	for _, pair := range fields(reply[5:], 2) {
		if key, value := fields(pair, 1), fields(pair, 2); len(key) == 1 && len(value) == 1 && string(key[0]) == "config" {
			_ = json.Unmarshal(value[0], &config)
		}
	}
	return status{serving: true, configPath: config.Registry.ConfigPath}
}

// fields returns the values of one length-delimited field of a protobuf message.
func fields(message []byte, want protowire.Number) [][]byte {
	var values [][]byte
	for {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return values
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			values = append(values, value)
		}
		message = message[length:]
	}
}
