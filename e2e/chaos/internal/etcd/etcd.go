// Package etcd reads a lab cluster's store through etcd's JSON gateway. A watch
// of the API server would end when that is killed, and miss its last writes.
package etcd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Change is one write. Kubernetes stores custom resources as JSON.
type Change struct {
	Key string

	// Value is nil for a deletion.
	Value []byte
}

type keyRange struct {
	Key      []byte `json:"key"`
	End      []byte `json:"range_end"`
	KeysOnly bool   `json:"keys_only,omitempty"`
}

type pair struct{ Key, Value []byte }

// under returns the keys that begin with a prefix of printable text.
func under(prefix string) keyRange {
	return keyRange{Key: []byte(prefix), End: []byte(prefix + "\x7f")}
}

// Keys lists the keys that have a prefix.
func Keys(ctx context.Context, url, prefix string) ([]string, error) {
	request := under(prefix)
	request.KeysOnly = true
	pairs, err := read(ctx, url, request)
	keys := make([]string, len(pairs))
	for i, kv := range pairs {
		keys[i] = string(kv.Key)
	}
	return keys, err
}

// List returns the value of each key that has a prefix.
func List(ctx context.Context, url, prefix string) (map[string][]byte, error) {
	pairs, err := read(ctx, url, under(prefix))
	values := map[string][]byte{}
	for _, kv := range pairs {
		values[string(kv.Key)] = kv.Value
	}
	return values, err
}

func read(ctx context.Context, url string, request keyRange) ([]pair, error) {
	body, err := post(ctx, url+"/v3/kv/range", request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var answer struct{ KVs []pair }
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return nil, fmt.Errorf("reading from etcd: %w", err)
	}
	return answer.KVs, nil
}

// Touch writes a key with no value.
func Touch(ctx context.Context, url, key string) error {
	body, err := post(ctx, url+"/v3/kv/put", map[string][]byte{"key": []byte(key)})
	if err != nil {
		return err
	}
	return body.Close()
}

// Watch is every write under a prefix, in order.
type Watch struct {
	body    io.Closer
	decoder *json.Decoder
}

// StartWatch returns once no later write can be missed.
func StartWatch(ctx context.Context, url, prefix string) (*Watch, error) {
	body, err := post(ctx, url+"/v3/watch", map[string]keyRange{"create_request": under(prefix)})
	if err != nil {
		return nil, err
	}
	w := &Watch{body: body, decoder: json.NewDecoder(body)}
	_, err = w.Next() // The first answer confirms the watch.
	return w, err
}

// Close ends the watch.
func (w *Watch) Close() error { return w.body.Close() }

// Next waits for more changes. After an error there are none.
func (w *Watch) Next() ([]Change, error) {
	var answer struct {
		Result struct {
			Canceled bool
			Events   []struct {
				Type string
				KV   pair
			}
		}
		Error json.RawMessage
	}
	err := w.decoder.Decode(&answer)
	if err == nil && (answer.Result.Canceled || answer.Error != nil) {
		err = fmt.Errorf("it was ended: %s", answer.Error)
	}
	if err != nil {
		w.body.Close()
		return nil, fmt.Errorf("watching etcd: %w", err)
	}
	changes := make([]Change, len(answer.Result.Events))
	for i, event := range answer.Result.Events {
		changes[i].Key = string(event.KV.Key)
		if event.Type != "DELETE" {
			changes[i].Value = event.KV.Value
		}
	}
	return changes, nil
}

func post[T any](ctx context.Context, url string, message T) (io.ReadCloser, error) {
	data, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return response.Body, nil
}
