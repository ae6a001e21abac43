package inventory

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// An inventory is a Secret in the spoke's namespace. There no bundle of a namespace can edit it,
// and it outlasts both a restore that drops statuses and a bundle that is deleted by mistake.
const dataKey = "inventory.json.gz"

type stored struct {
	*Inventory

	Bundle  string  `json:"bundle"`
	Objects []Entry `json:"objects"`
}

func secretFor(namespace string, key kinds.Key) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.Child("inventory", key.Kind, key.Namespace, key.Name)},
		Type:       spokev1.InventorySecretType,
	}
}

func encode(key kinds.Key, inv *Inventory) []byte {
	data, _ := json.Marshal(stored{inv, key.String(), inv.Sorted()}) // Each of its fields encodes.
	return data
}

// compressors are reused, because each allocates about a megabyte.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(data []byte) ([]byte, error) {
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	_, err := compressor.Write(data)
	err = errors.Join(err, compressor.Close())
	return packed.Bytes(), err
}

func decode(secret *corev1.Secret) (kinds.Key, *Inventory, error) {
	s := stored{Inventory: &Inventory{Entries: map[ID]Entry{}}}
	data, err := gzip.NewReader(bytes.NewReader(secret.Data[dataKey]))
	if err == nil {
		err = json.NewDecoder(data).Decode(&s)
	}
	if err != nil {
		return kinds.Key{}, nil, fmt.Errorf("decoding the inventory %s: %w", secret.Name, err)
	}
	key, _ := kinds.ParseKey(s.Bundle)
	if secretFor(secret.Namespace, key).Name != secret.Name {
		return kinds.Key{}, nil, fmt.Errorf("the Secret %s is a copy of the inventory of %s", secret.Name, key)
	}
	for _, entry := range s.Objects {
		s.Entries[entry.ID] = entry
	}
	return key, s.Inventory, nil
}
