import torch
from torch import nn

from hfadb.models.smooth_gradients import SkipGradient, SmoothReLU
from hfadb.models.vae import load_encoder, load_smooth_encoder
from hfadb.photo.read.loader import read_photo
from hfadb.pixels.arrays import crop_center_square
from hfadb.pixels.tensors import create_generator, to_tensor
from tests.images import HOPPER

CPU = torch.device("cpu")


def test_a_skipped_block_keeps_its_output_and_passes_the_gradient_unchanged():
    x = torch.tensor([-2.0, 3.0], requires_grad=True)
    y = SkipGradient(nn.Tanh())(x)
    y.backward(torch.tensor([5.0, 7.0]))
    assert torch.equal(y, x.tanh()) and x.grad.tolist() == [5, 7]


def test_the_smooth_relu_is_exact_forward_and_has_a_rising_derivative():
    x = torch.linspace(-3, 3, 7).view(1, 1, 1, 7).requires_grad_()
    y = SmoothReLU()(x)
    y.sum().backward()
    assert torch.equal(y, x.relu())
    assert (x.grad.diff() > 0).all() and x.grad[0, 0, 0, 3] == 0.5


def test_the_smooth_encoder_is_loaded_once():
    assert load_smooth_encoder(None, CPU) is load_smooth_encoder(None, CPU)


def test_the_smooth_encoder_has_the_same_latents_and_gradients_that_agree_more_between_offsets():
    image = to_tensor(crop_center_square(read_photo(HOPPER).rgb[40:360, 100:420], 104), CPU)
    noise = 4 * torch.randn(image.shape, generator=create_generator(0, CPU))
    exact, smooth = load_encoder(None, CPU), load_smooth_encoder(None, CPU)
    assert torch.equal(exact(image[..., :32, :32]), smooth(image[..., :32, :32]))

    def measure_agreement(encoder):
        gradients = []
        for offset in (0, 3, 6):
            leaf = (image + noise).requires_grad_()
            latents = encoder.encode_mean(leaf[..., offset : offset + 96, offset : offset + 96])
            gradients.append(torch.autograd.grad(latents.square().sum(), leaf)[0].flatten())
        return torch.corrcoef(torch.stack(gradients)).triu(1).sum()

    assert measure_agreement(smooth) > 1.1 * measure_agreement(exact) > 0
