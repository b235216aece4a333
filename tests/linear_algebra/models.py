"""Models that use the vectors of svd and eigh, LDL factors, and sparse tensors."""

import torch
from torch import Tensor, linalg, nn
from torch.nn import functional as F


def covariance_of(x: Tensor) -> Tensor:
    centered = x - x.mean(-2, keepdim=True)
    return centered.mT @ centered / x.size(-2)


def with_fixed_signs(v: Tensor) -> Tensor:
    return v * v.gather(-2, v.abs().argmax(-2, True)).sign()


class Eigenvectors(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        values, v = linalg.eigh(covariance_of(x).triu(), "U")
        whitened = x @ (v * (values + 0.01).rsqrt().unsqueeze(-2)) @ v.mT
        root = v @ torch.diag_embed(values.clamp(min=0.01).sqrt()) @ v.mT
        leading = v[..., -2:]
        return [values, whitened, root, x @ leading @ leading.mT, x @ with_fixed_signs(leading)]


class SingularVectors(nn.Module):
    """Either axis may be the longer."""

    def forward(self, x: Tensor) -> list[Tensor]:
        u, s, vh = linalg.svd(x, full_matrices=False)
        shrunk = (u * (s - 1).relu()) @ vh
        left, _, right = torch.svd(x)
        whole, _, turned = linalg.svd(x)
        restored = whole @ whole.T @ x @ turned.T @ turned
        return [s, shrunk, left @ right.T, restored, whole[:, :2].abs()]


class LowRank(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        u, s, vh = linalg.svd(x[:, :2] @ x[:5, :2].T)
        null, leading = vh[2:], u[:, :2]
        return [(leading * s[:2]) @ vh[:2], null.T @ null, u @ u.T]


class Alignment(nn.Module):
    """The signs cancel only by way of a determinant, a branch and a write."""

    def forward(self, x: Tensor) -> Tensor:
        u, _, vh = linalg.svd(x[:, :3].T @ x[:, 1:])
        if linalg.det(u) * linalg.det(vh) < 0:
            vh[2] *= -1
        return u @ vh


class ComplexSpectra(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        z = torch.view_as_complex(x)
        values, v = linalg.eigh(z.mH @ z)
        u, s, vh = linalg.svd(z)
        factors, pivots = linalg.ldl_factor(z.mH @ z - 4 * torch.eye(3), hermitian=True)
        solved = linalg.ldl_solve(factors, pivots, z.mH, hermitian=True)
        products = [v[:, -1:] @ v[:, -1:].mH, u[:, :3] @ vh, u @ u.mH, solved]
        return [values, s, pivots] + [torch.view_as_real(p) for p in products]


class Scores(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        spread = linalg.svd(x, full_matrices=False).S
        _, axes = linalg.eigh(covariance_of(x))
        return x @ axes[:, -1] * spread[0]


class ExtraColumns(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return linalg.svd(x).U.abs()


class EqualValues(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return linalg.eigh(torch.eye(4) + x[:1].T @ x[:1]).eigenvectors.abs()


class RareBranch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        v = linalg.eigh(covariance_of(x)).eigenvectors
        return v if x.sum() == 12345.0 else v.abs()


def sparse_weights(rows: int, columns: int) -> Tensor:
    return F.threshold(torch.randn(rows, columns), 0.2, 0.0)


class SavedSparse(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        places = torch.tensor([[2, 0, 2, 1, 2], [1, 3, 1, 0, 2]])
        self.repeated = nn.Buffer(torch.sparse_coo_tensor(places, torch.randn(5), (3, 4)))
        self.rows = nn.Buffer(sparse_weights(5, 4).to_sparse_csr())
        self.weight = nn.Parameter(sparse_weights(2, 4).to_sparse())

    def forward(self, x: Tensor) -> list[Tensor]:
        merged = self.repeated.coalesce()
        return [
            torch.sparse.mm(self.repeated, x.T),
            x[:, :3] @ self.repeated,
            torch.mv(self.repeated.t(), x[0, :3]),
            torch.addmm(x.T[:1], self.rows, x.T, beta=2, alpha=0.5),
            torch.sparse.mm(self.rows, x.T, "amax"),
            F.linear(x, self.weight),
            x[:1] + self.rows.to_dense() * self.rows.size(0),
            merged.indices(),
            merged.values(),
            self.rows.crow_indices(),
        ]


class GraphLayer(nn.Module):
    def forward(self, x: Tensor, edges: Tensor, weights: Tensor) -> list[Tensor]:
        links = torch.sparse_coo_tensor(edges, weights, [x.size(0), x.size(0)])
        degrees = torch.sparse.sum(links.abs(), (1,)).to_dense()
        attention = torch.sparse.softmax(links, 1)
        return [
            torch.sparse.mm(links, x) / (1 + degrees[:, None]),
            attention @ x,
            ((links + links.t()) * 0.5).to_dense(),
            (x @ x.T).relu().to_sparse() @ x,
        ]


class SparseOutput(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.to_sparse()


class SparseSquare(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        links = x.to_sparse()
        return torch.sparse.mm(links, links.t()).to_dense()
