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

// Expose forwards a loopback port to a Service's first port, taking its ready
// pods in turn, and returns that port's address. The Service may come later.
func (k *Kubelet) Expose(service client.ObjectKey) (string, error) {
	port, err := process.ReservePort()
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", port.Address())
	if err != nil {
		port.Release()
		return "", err
	}
	context.AfterFunc(k.life, func() {
		listener.Close()
		port.Release()
	})

	var turn atomic.Uint32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if endpoints := k.endpoints(service); len(endpoints) > 0 {
					forward(conn, endpoints[int(turn.Add(1))%len(endpoints)])
				}
			}()
		}
	}()
	return port.Address(), nil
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
