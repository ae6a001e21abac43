package kubelet

import (
	"context"
	"io"
	"net"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// Proxy forwards a loopback port to a Service's first port, taking its ready
// pods in turn.
type Proxy struct {
	address string
	cluster atomic.Pointer[Kubelet]
}

// Address returns the port as host:port.
func (p *Proxy) Address() string { return p.address }

// PointAt sends new connections to the same Service on another cluster.
func (p *Proxy) PointAt(k *Kubelet) { p.cluster.Store(k) }

// Expose runs a proxy until ctx ends. The Service may come later.
func (k *Kubelet) Expose(ctx context.Context, service client.ObjectKey) (*Proxy, error) {
	port, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", port.Address())
	if err != nil {
		port.Release()
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		listener.Close()
		port.Release()
	})

	proxy := &Proxy{address: port.Address()}
	proxy.PointAt(k)
	var turn atomic.Uint32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if endpoints := proxy.cluster.Load().endpoints(service); len(endpoints) > 0 {
					forward(conn, endpoints[int(turn.Add(1))%len(endpoints)])
				}
			}()
		}
	}()
	return proxy, nil
}

func (k *Kubelet) endpoints(key client.ObjectKey) []string {
	var service corev1.Service
	if k.cached.Get(k.life, key, &service) != nil || len(service.Spec.Ports) == 0 {
		return nil
	}
	var endpoints []string
	for _, pod := range k.Pods(Target{}) {
		selected := pod.Object.Namespace == key.Namespace && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Object.Labels))
		if selected && pod.Status().Ready {
			endpoints = append(endpoints, pod.Addresses()[service.Spec.Ports[0].TargetPort.String()])
		}
	}
	return endpoints
}

// forward copies both ways until either side ends.
func forward(front net.Conn, address string) {
	back, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, front) // Closing passes any failure on.
	}()
	_, _ = io.Copy(front, back)
}
