//go:build linux

package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vishvananda/netns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A pod is one process, in a network namespace and a root folder of its own.
type pod struct {
	*corev1.Pod
	*kubelet
	container *corev1.Container
	ip        netip.Addr
	log       podLog
	pid       atomic.Int64
	restarts  int32
	terminate context.CancelFunc
}

func startPod(k *kubelet, object *corev1.Pod, ip netip.Addr) *pod {
	ctx, terminate := context.WithCancel(context.Background())
	p := &pod{Pod: object, kubelet: k, container: &object.Spec.Containers[0], ip: ip, terminate: terminate}
	go func() {
		warn("running pod "+p.Name, p.run(ctx))
		<-ctx.Done()
		p.call(func(pods typedv1.PodInterface) error {
			return pods.Delete(context.Background(), p.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &p.UID}})
		})
	}()
	return p
}

// run keeps the pod's process running as its restart policy says, until ctx is done.
func (p *pod) run(ctx context.Context) error {
	if len(p.Spec.Containers)+len(p.Spec.InitContainers) > 1 {
		return errors.New("only pods with one container can run here")
	}
	p.call(func(pods typedv1.PodInterface) error {
		binding := corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: p.UID}, Target: corev1.ObjectReference{Name: nodeName}}
		return pods.Bind(context.Background(), &binding, metav1.CreateOptions{})
	})
	network, err := newPodNetwork(p.ip, p.Spec.SecurityContext.Sysctls)
	if err != nil {
		return err
	}
	defer network.Close()

	for {
		cmd, err := p.startProcess(ctx, network)
		if err != nil { // such as a Secret that does not exist yet
			p.report(corev1.PodPending, false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: err.Error()}})
		} else {
			code := p.supervise(ctx, cmd)
			phase := p.phaseAfter(code, ctx.Err() != nil)
			p.report(phase, false, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}})
			if phase != corev1.PodRunning {
				return nil
			}
			p.restarts++
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

func (p *pod) startProcess(ctx context.Context, network netns.NsHandle) (*exec.Cmd, error) {
	cmd, err := p.command(ctx)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	return cmd, inNetwork(network, cmd.Start)
}

func (p *pod) phaseAfter(exitCode int32, terminating bool) corev1.PodPhase {
	switch policy := p.Spec.RestartPolicy; {
	case !terminating && (policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exitCode != 0):
		return corev1.PodRunning
	case exitCode == 0:
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

// supervise reports the readiness of a process until it exits, and stops it when ctx is done. It returns the exit code.
func (p *pod) supervise(ctx context.Context, cmd *exec.Cmd) int32 {
	p.pid.Store(int64(cmd.Process.Pid))
	defer p.pid.Store(0)
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // the exit code says it all
		exited()
	}()
	defer context.AfterFunc(ctx, func() { p.stop(cmd) })()

	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	p.followReadiness(running, func(ready bool) { p.report(corev1.PodRunning, ready, state) })
	return int32(cmd.ProcessState.ExitCode())
}

// stop ignores the errors of signals, which only say that the process has ended.
func (p *pod) stop(cmd *exec.Cmd) {
	time.AfterFunc(time.Duration(*p.Spec.TerminationGracePeriodSeconds)*time.Second, func() { _ = cmd.Process.Kill() })
	if l := p.container.Lifecycle; l != nil && l.PreStop != nil && l.PreStop.Sleep != nil {
		time.Sleep(time.Duration(l.PreStop.Sleep.Seconds) * time.Second)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
}

func (p *pod) report(phase corev1.PodPhase, ready bool, state corev1.ContainerState) {
	status := corev1.PodStatus{
		Phase: phase, HostIP: nodeIP, PodIP: p.ip.String(), PodIPs: []corev1.PodIP{{IP: p.ip.String()}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: p.container.Name, Image: p.container.Image, Ready: ready, State: state, RestartCount: p.restarts}},
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
		if ready {
			condition.Status = corev1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, condition)
	}
	p.call(func(pods typedv1.PodInterface) error {
		patch, err := json.Marshal(map[string]any{"status": status})
		if err == nil {
			_, err = pods.Patch(context.Background(), p.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		}
		return err
	})
}

func (p *pod) call(send func(typedv1.PodInterface) error) {
	request(fmt.Sprintf("updating pod %s/%s", p.Namespace, p.Name), func() error { return send(p.client.CoreV1().Pods(p.Namespace)) })
}
